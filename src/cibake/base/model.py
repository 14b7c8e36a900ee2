"""The base of every record that cibake reads or stores."""

import hashlib
import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json

from cibake.base.errors import InputError
from cibake.base.text import decode_text, line_at


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("that date is out of range") from None


# cibake writes and shows times in UTC, so one that has been typed with no zone is taken as that.
UtcTime = Annotated[datetime, AfterValidator(_in_utc)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)
    # Keys that are stored even at their defaults, since users' programs read them. A new key never goes here.
    always_stored: ClassVar[str] = ""


class Stored(Model):
    """A JSON document that outlives the cibake that wrote it, and so says which format it is in."""

    format: int = 1

    def stored(self, indent: int | None = None) -> bytes:
        """Without what is at its default, so that an older cibake meets a new key only where it is used."""
        return to_json({"format": self.format} | _stated(self, self.model_dump(mode="json")), indent=indent)

    @classmethod
    def parse(cls, data: bytes, *, where: str, fix: str) -> Self:
        """Read a stored document. `fix` says what to do if it is damaged."""
        text = decode_text(data, where)
        try:
            document = json.loads(text, object_pairs_hook=_each_key_once)
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", where=f"{where}:{error.lineno}", fix=fix) from None
        except KeyError:
            key, line = _repeated_key(text)
            raise InputError(f"`{key}` is repeated", where=f"{where}:{line}", fix=fix) from None
        except (ValueError, RecursionError):
            raise InputError("not valid JSON", where=where, fix=fix) from None
        if isinstance(document, dict) and "format" in document:
            check_format(document["format"], cls.model_fields["format"].default, where)
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "the top level"
            if first["type"] == "extra_forbidden":
                fix = f"if a newer cibake wrote it, upgrade; otherwise {fix}"
            raise InputError(f"damaged at {key}: {first['msg']}", where=where, fix=fix) from None


def _stated(value: object, dumped: Any) -> Any:
    if isinstance(value, Model):
        always = value.always_stored.split()
        return {
            key: _stated(getattr(value, name), dumped[key])
            for name, field in type(value).model_fields.items()
            if (key := field.alias or name) in dumped and (name in always or getattr(value, name) != field.default)
        } | {key: dumped[key] for key in value.model_extra or {}}
    if isinstance(value, dict):
        return {key: _stated(item, dumped[key]) for key, item in zip(dumped, value.values(), strict=True)}
    return list(map(_stated, value, dumped)) if isinstance(value, list) else dumped


def check_format(stated: object, known: int, where: str) -> None:
    """Comes before any other check of a file: a newer format may well have keys that this one lacks."""
    if not (number := re.fullmatch(r"([1-9][0-9]{0,8})(\.0)?", str(stated))):
        raise InputError("`format` must be a whole number, from 1 up", where=where, fix=f"write {known}")
    if int(number[1]) > known:
        problem = f"written in format {number[1]}, but this cibake reads formats up to {known}"
        raise InputError(problem, where=where, fix="upgrade cibake")


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise KeyError
    return found


def _repeated_key(text: str) -> tuple[str, int]:
    """The first one and its line, which the parser does not tell."""
    objects: list[set[str]] = []
    for token in re.finditer(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]', text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in objects[-1]:
                return key, line_at(text, token.start())
            objects[-1].add(key)
    raise AssertionError("no key is repeated")


def digest(value: Any) -> str:
    """The sha256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
