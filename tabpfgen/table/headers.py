"""What a column's name suggests. Content says that a column is a key, but seldom of what."""

import re
import unicodedata
from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple


class Role(Enum):
    """What a column is about."""

    PERSON = auto()
    ACCOUNT = auto()  # Belongs to a person, who may have several.
    STAFF = auto()  # A person whom the rows are seldom about.
    EVENT = auto()
    THING = auto()
    MEASURE = auto()
    NAME_PART = auto()
    BIRTH = auto()
    SEX = auto()
    POSTCODE = auto()


PEOPLE = (Role.PERSON, Role.ACCOUNT, Role.STAFF)
NOT_PEOPLE = (Role.THING, Role.MEASURE, Role.BIRTH, Role.SEX, Role.POSTCODE)
_WORDS = {
    Role.PERSON: """
        person individual patient pat subject subj participant respondent customer cust client
        user member employee emp worker student pupil child applicant candidate borrower
        debtor payee payer holder cardholder policyholder owner beneficiary claimant insured
        subscriber donor voter taxpayer tenant resident guest passenger buyer shopper player
        athlete defendant inmate citizen sender recipient name fullname username login ssn sin
        nino nhs mrn pid passport cpf dni nif bsn pesel aadhaar kunde kunden patienten
        personal mitarbeiter benutzer teilnehmer mitglied personne employe utilisateur eleve
        persona paciente cliente usuario empleado alumno paziente utente klant pacjent klient
        kund pessoa пациент клиент фио 患者 客户 用户 姓名 氏名 顧客 환자 고객 이름
    """,
    Role.ACCOUNT: """
        account acct acc card iban phone telephone tel mobile msisdn email mail address ip device
        policy licence license plate household hh family wallet konto compte cuenta conta telefon
        telefono adresse direccion
    """,
    Role.STAFF: """
        doctor dr physician clinician gp surgeon dentist nurse therapist provider prescriber
        attending teacher instructor lecturer tutor agent adviser advisor broker manager supervisor
        cashier clerk officer operator driver courier technician interviewer rater reviewer judge
        staff rep salesperson by arzt lehrer medecin medico profesor
    """,
    Role.EVENT: """
        visit encounter admission stay episode appointment order invoice receipt ticket booking
        transaction txn payment claim session trip event call message sample specimen row
    """,
    Role.THING: """
        shop store branch outlet merchant retailer supplier vendor warehouse depot plant factory
        firm company employer bank brand make manufacturer model product book film movie item
        article sku ward clinic hospital facility site centre center department dept division office
        school university college course class team club league route line flight airline carrier
        airport origin destination dest station stop port country nation nationality state province
        region county district municipality city town village neighborhood neighbourhood borough
        area zone location place market sector industry occupation occ job title profession position
        specialty speciality education language currency diagnosis diag icd drug medication
        procedure treatment disease species breed variety colour color category cat type kind level
        grade status segment tier plan channel campaign genre topic question sensor machine cabin
        room batch lot version year yr month week day hour minute time date timestamp period quarter
        wave season filiale laden geschaft produkt artikel land stadt ort abteilung strecke linie
        jahr magasin boutique produit pays ville service ligne annee tienda sucursal producto pais
        ciudad sala ruta loja cidade negozio reparto paese citta winkel afdeling
    """,
    Role.MEASURE: """
        amount amt total sum count price cost fee fare charge value balance salary wage pay income
        revenue sales profit spend budget assets debt cap gdp population pop volume size bytes
        weight height length width distance duration tenure score rate quantity qty years months
        weeks days hours minutes seconds views betrag preis gehalt umsatz montant prix salaire
        importe precio salario
    """,
    Role.NAME_PART: """
        firstname givenname forename middlename lastname familyname surname maidenname fname lname
        vorname nachname prenom nom nombre apellido apellidos nome cognome sobrenome
    """,
    Role.BIRTH: """
        birth birthdate birthday birthyear dateofbirth dob yob born age geburtsdatum geboren
        geburtsjahr alter naissance nacimiento nascimento nascita geboortedatum edad
    """,
    Role.SEX: "sex gender male female geschlecht sexe sexo sesso genero geslacht",
    Role.POSTCODE: "postcode postal postalcode zip zipcode plz postleitzahl cep",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_ID_WORDS = ("uuid", "guid", "identifier", "id", "key")
# These mark a key only beside a word for a person: `visit_number` counts, and `exit_code` sorts.
_NUMBER_WORDS = ("number", "nummer", "numero", "num", "nr", "no", "code", "ref", "hash", "token")


class Header(NamedTuple):
    """A column's role, if its name tells, and whether the name calls it an id, or a number."""

    role: Role | None
    says_key: bool
    says_number: bool


def fold(text: str) -> str:
    """Drop case and accents."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", plain)


def read_header(name: Hashable) -> Header:
    """Read a name by its last noun: `store_manager` is staff, and `customer_city` a thing."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    words = [part for word in re.findall(r"[^\W\d_]+", fold(spaced)) for part in _split(word)]
    nouns = [word for word in words if word not in (*_ID_WORDS, *_NUMBER_WORDS)]
    if "of" in nouns[1:] and "birth" not in nouns and nouns[0] != "name":
        nouns = nouns[: nouns.index("of")]
    if len(nouns) > 1 and "name" in nouns and "".join(nouns[-2:]) not in _ROLES:
        nouns = [noun for noun in nouns if noun != "name"]
    roles = [_ROLES.get(noun) for noun in nouns]
    role = (_ROLES.get("".join(nouns[-2:])) or roles[-1]) if roles else None
    role = next((r for r in roles if r in (Role.BIRTH, Role.POSTCODE)), role)
    if Role.MEASURE in roles and role is not Role.BIRTH and not set(words) & set(_ID_WORDS):
        role = Role.MEASURE
    return Header(role, *(not set(words).isdisjoint(marks) for marks in (_ID_WORDS, _NUMBER_WORDS)))


def _split(word: str) -> list[str]:
    """Part a known noun from a key word that is joined to it, as in `childid`."""
    for mark in (*_ID_WORDS, *_NUMBER_WORDS, "name") if word not in _ROLES else ():
        for rest in (word.removesuffix(mark), word.removeprefix(mark)):
            if rest != word and (rest in _ROLES or rest in _NUMBER_WORDS):
                return [rest, mark]
    return [word]
