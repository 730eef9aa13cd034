"""What a column's name says of it. Content alone cannot tell a shop's number from a patient's."""

import re
import unicodedata
from collections.abc import Hashable
from typing import Literal

type Meaning = Literal["person", "name", "birth", "age", "trait", "thing", "key", "unknown"]

_WORDS: dict[Meaning, str] = {
    "person": """person patient customer client cust employee emp staff worker user member
        student pupil subject subj participant respondent individual applicant borrower
        claimant holder owner payee payer buyer driver passenger guest tenant donor voter
        player doctor physician nurse teacher manager household hh hid hhid account acct
        card ssn mrn nhs iban passport email phone mobile pid uid userid personid patientid
        customerid kunde kunden mitarbeiter cliente paciente paziente usuario empleado
        utilisateur klant pacjent пациент клиент 患者 客户 顧客 姓名 氏名""",
    "name": """surname forename firstname lastname first last given middle vorname nachname
        prenom apellido cognome""",
    "birth": """birth birthdate birthday birthyear born dob yob geburtsdatum geburtsjahr
        naissance nacimiento nascita nascimento geboortedatum""",
    "age": "age alter edad eta idade leeftijd",
    "trait": """sex gender male female race ethnicity ethnic postcode postal zip zipcode
        geschlecht plz sexe sexo genero sesso""",
    "thing": """shop store outlet branch market mart supermarket mall merchant retailer
        vendor supplier company firm ltd inc bank brand make model product item sku barcode
        ean article ward wing unit clinic hospital centre center site facility plant
        department dept office school college university team club country nation state
        province region county district borough city town village municipality area zone
        tract fips location place street road park station airport airline carrier route
        flight origin dest destination north south east west central category type class
        group occupation job title role industry sector diagnosis disease condition icd drug
        procedure treatment species course ticket order invoice batch date time timestamp
        day week month year period amount price cost income salary revenue sales balance
        total count population pop gdp size volume weight wgt plot stratum psu cluster
        community cohort wave session filiale laden land stadt ort abteilung produkt magasin
        pays ville produit tienda sucursal pais ciudad producto negozio paese loja
        winkel""",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_KEYS = {"id", "key", "uuid", "nr", "no"}
_SUFFIXES = {*_KEYS, "num", "number", "code", "ref", "name", "full", "index", "of", "de"}


def words(text: str) -> list[str]:
    """Cut text into words and numbers, without case or accents."""
    plain = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W\d_]+|\d+", re.sub("[\u0300-\u036f]", "", plain))


def is_about_things(text: str) -> bool:
    """Whether text has a word for a place, an organization, a product or a quantity."""
    return any(_MEANINGS.get(word) == "thing" for word in words(text))


def read_header(name: Hashable) -> Meaning:
    """Return what a column stands for. "store_manager" is a person, and "customer_city" is not."""
    found = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))
    meanings = [
        _MEANINGS.get(word, "unknown")
        for word in found
        if word not in _SUFFIXES and not word.isdigit()
    ]
    if meanings[-1:] == ["person"]:
        return "person"
    if meanings[-1:] == ["name"] and (found[-1] == "name" or len(found[-1]) > len("middle")):
        return "name"
    for meaning in ("birth", "trait", "age", "thing"):
        if meaning in meanings:
            return meaning
    return "key" if found and found[-1] in _KEYS else "unknown"
