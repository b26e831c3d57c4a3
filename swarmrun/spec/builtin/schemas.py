"""The built-in workers' result schemas, and the parts of them that a model fills in."""

from typing import Any

JsonSchema = dict[str, Any]
TEXT, WHOLE, NUMBER, FLAG = ({"type": each} for each in ("string", "integer", "number", "boolean"))
SEVERITIES = ("critical", "high", "medium", "low")
SENTIMENTS = ("positive", "neutral", "negative", "mixed")
WEAKNESSES = (
    "injection",
    "secret",
    "authentication",
    "authorization",
    "cryptography",
    "deserialization",
    "path-traversal",
    "request-forgery",
    "cross-site-scripting",
    "denial-of-service",
    "other",
)


def record(**fields: JsonSchema) -> JsonSchema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def many(item: JsonSchema) -> JsonSchema:
    return {"type": "array", "items": item}


def one_of(*choices: str) -> JsonSchema:
    return {"type": "string", "enum": list(choices)}


def maybe(schema: JsonSchema) -> JsonSchema:
    return schema | {"type": [schema["type"], "null"]}


def _extended(schema: JsonSchema, **fields: JsonSchema) -> JsonSchema:
    return record(**schema["properties"], **fields)


def _checked(**lists: JsonSchema) -> JsonSchema:
    """Lists of what passed the checks, and the number of entries that did not."""
    return record(**{name: many(item) for name, item in lists.items()}, dropped=WHOLE)


# What models are asked for

_PLACE = {"file": TEXT, "line": WHOLE, "code": TEXT}
WEAKNESS = record(
    **_PLACE, category=one_of(*WEAKNESSES), severity=one_of(*SEVERITIES), problem=TEXT, fix=TEXT
)
SLOWNESS = record(**_PLACE, severity=one_of(*SEVERITIES), problem=TEXT, fix=TEXT)
EDIT = record(**_PLACE, replacement=TEXT, reason=TEXT)
DESCRIPTION = record(symbol=TEXT, text=TEXT)
TEST_CASE = record(symbol=TEXT, given=TEXT, expect=TEXT)
ENTITY = record(name=TEXT, kind=TEXT)
FACT = record(entity=TEXT, attribute=TEXT, value=TEXT, passage=TEXT)

# Results

_NAMED = {"file": TEXT, "symbol": TEXT, "line": WHOLE}
_SYMBOL = record(
    **_NAMED,
    name=TEXT,
    kind=TEXT,
    endLine=WHOLE,
    bodyLine=WHOLE,
    signature=TEXT,
    doc=maybe(TEXT),
    public=FLAG,
    calls=many(TEXT),
)
_BRANCHES = many(many(WHOLE))
MAP = record(
    file=TEXT,
    language=maybe(TEXT),
    goModule=maybe(TEXT),
    syntaxErrors=FLAG,
    symbols=many(_SYMBOL),
    imports=many(record(module=TEXT, names=many(TEXT), line=WHOLE)),
    testedNames=many(TEXT),
    coverage=many(record(file=TEXT, keys=many(TEXT), lines=many(WHOLE), ran=many(WHOLE), branches=_BRANCHES)),
    profile=many(record(file=TEXT, keys=many(TEXT), function=TEXT, line=WHOLE, share=NUMBER)),
)
AUDIT = _checked(findings=WEAKNESS)
OPTIMIZE = _checked(findings=_extended(SLOWNESS, symbol=maybe(TEXT), profileShare=maybe(NUMBER)))
REFACTOR = _checked(suggestions=record(file=TEXT, line=WHOLE, reason=TEXT, diff=TEXT))
DOCUMENT = _checked(documentation=record(**_NAMED, signature=TEXT, text=maybe(TEXT)))
DEEPDIVE = record(
    file=TEXT,
    line=WHOLE,
    explanation=maybe(TEXT),
    callers=many(record(**_NAMED)),
    callees=many(record(**_NAMED)),
)
TESTGAPS = _checked(
    gaps=record(
        **_NAMED,
        basis=one_of("coverage", "references"),
        untested=FLAG,
        lines=many(WHOLE),
        branches=_BRANCHES,
        cases=many(record(given=TEXT, expect=TEXT)),
    )
)
_TIMES = record(median=NUMBER, spread=NUMBER, least=NUMBER, most=NUMBER, runs=WHOLE)
BENCHMARK = record(
    commands=many(
        record(
            name=TEXT,
            seconds=_TIMES,
            baseline=maybe(_TIMES),
            ratio=maybe(NUMBER),
            verdict=one_of("faster", "slower", "no clear change", "no baseline"),
        )
    )
)
_KNOWN = {"sources": many(TEXT), "importance": NUMBER}
ULTRALEARN = _extended(
    _checked(entities=ENTITY, facts=_extended(FACT, key=TEXT, **_KNOWN, inherited=FLAG)),
    sentiment=maybe(TEXT),
    links=many(TEXT),
)
CONSOLIDATE = record(
    facts=many(_extended(FACT, key=TEXT, **_KNOWN, contradicted=FLAG)), merged=WHOLE, forgotten=WHOLE
)
PREDICT = record(next=many(record(id=TEXT, url=TEXT)))
PRELOAD = record(cached=FLAG, problem=maybe(TEXT))
