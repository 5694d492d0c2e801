"""Names for schemas, which title errors and label the members of unions."""

from .values import Schema

_CONSTRAINTS = {"gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length", "pattern"}


def schema_name(schema: Schema | None) -> str:
    if schema is None:
        return "any"
    kind: str = schema["type"]

    def inner(key: str = "schema") -> str:
        return schema_name(schema.get(key))

    match kind:
        case "model" | "dataclass" | "typed-dict" | "named-tuple" if "cls" in schema:
            return str(schema["cls"].__name__)
        case "int" | "float" | "str" | "bytes" if _CONSTRAINTS & schema.keys():
            return f"constrained-{kind}"
        case "definitions":
            return inner()
        case "definition-ref":
            return str(schema["schema_ref"].partition(":")[0].rpartition(".")[2])
        case "list" | "set" | "frozenset" | "generator" | "deque":
            return f"{kind}[{inner('items_schema')}]"
        case "tuple":
            more = ", ..." if "variadic_item_index" in schema else ""
            return f"tuple[{', '.join(map(schema_name, schema['items_schema']))}{more}]"
        case "dict":
            return f"dict[{inner('keys_schema')},{inner('values_schema')}]"
        case "nullable" | "default" | "json":
            return f"{kind}[{inner()}]"
        case "literal":
            return f"literal[{','.join(map(repr, schema['expected']))}]"
        case "enum":
            prefix = f"{schema['sub_type']}-" if schema.get("sub_type") else ""
            return f"{prefix}enum[{schema['cls'].__name__}]"
        case "is-instance":
            return f"is-instance[{getattr(schema['cls'], '__qualname__', schema['cls'])}]"
        case "union":
            members = (it[0] if isinstance(it, tuple) else it for it in schema["choices"])
            return f"union[{','.join(map(schema_name, members))}]"
        case "call":
            return f"call[{schema.get('function_name') or _function_name(schema['function'])}]"
        case "function-before" | "function-after":
            return f"{kind}[{_function_name(schema['function']['function'])}(), {inner()}]"
        case "function-plain" | "function-wrap":
            return f"{kind}[{_function_name(schema['function']['function'])}()]"
    return kind


def _function_name(function: object) -> str:
    return getattr(function, "__name__", None) or repr(function)
