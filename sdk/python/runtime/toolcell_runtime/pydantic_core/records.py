"""Validators for things with named fields: models, dataclasses, typed dicts and call arguments."""

from collections.abc import Mapping
from typing import Any

from .combinators import alias_paths, call_user_code, has_default, look_up
from .compiler import Check, Scope, State, builds
from .errors import Invalid, Problem, PydanticOmit, invalid
from .values import ArgsKwargs, PydanticUndefined, Schema

_set = object.__setattr__

type Extras = dict[str, Any] | None


class Field:
    def __init__(self, name: str, schema: Schema, scope: Scope, required: bool, missing: str):
        self.name = name
        self.check = scope.compile(schema["schema"])
        self.has_default = has_default(schema["schema"])
        self.required = schema.get("required", required)
        self.frozen = schema.get("frozen", False)
        self.missing = missing
        alias = schema.get("validation_alias") or schema.get("alias")
        self.aliases = alias_paths(alias) if alias else []


class Fields:
    """Reads named fields, and whatever else is there, from a mapping or an object."""

    def __init__(self, schema: Schema, scope: Scope, fields: list[Field], extra: str = "ignore"):
        self.fields = fields
        self.extra = scope.setting(schema, "extra_behavior", "extra_fields_behavior", extra)
        self.unexpected = "extra_forbidden"
        self.check_extra = scope.compile(schema.get("extras_schema"))
        self.check_extra_key = scope.compile(schema.get("extras_keys_schema"))
        self.by_alias = scope.setting(schema, "validate_by_alias", default=True)
        self.by_name = scope.setting(schema, "validate_by_name", default=False)
        self.locate_by_alias = scope.config.get("loc_by_alias", True)

    def _find(self, field: Field, source: Any, state: State) -> tuple[list[Any], Any]:
        by_alias = self.by_alias if state.by_alias is None else state.by_alias
        by_name = self.by_name if state.by_name is None else state.by_name
        paths = field.aliases if by_alias else []
        if by_name or not paths:
            paths = [*paths, [field.name]]
        for path in paths:
            if (value := look_up(source, path)) is not PydanticUndefined:
                return path, value
        return paths[0], PydanticUndefined

    def read(
        self, source: Any, state: State, original: Any, positions: Mapping[str, int] = {}
    ) -> tuple[dict[str, Any], Extras, set[str]]:
        """Returns the fields' values, the extras that are kept, and the names that were given."""
        data: dict[str, Any] = {}
        given: set[str] = set()
        used: set[str] = set()
        problems: list[Problem] = []
        outer = state.data, state.field_name, state.data_is_partial
        state.data, state.data_is_partial = data, False
        try:
            for field in self.fields:
                name = state.field_name = field.name
                path, value = self._find(field, source, state)
                try:
                    if value is not PydanticUndefined:
                        used.add(path[0])
                        given.add(name)
                    elif not field.has_default:
                        if field.required:
                            raise invalid(field.missing, original)
                        continue
                    data[name] = field.check(value, state)
                except PydanticOmit:
                    continue
                except Invalid as error:
                    path = path if self.locate_by_alias else [name]
                    problems += error.under(*([positions[name]] if name in positions else path))
                    state.data_is_partial = True
        finally:
            state.data, state.field_name, state.data_is_partial = outer
        extras = self._read_extras(source, used, state, problems)
        if problems:
            raise Invalid(problems)
        state.fields_set_count += len(given)
        return data, extras, given.union(extras or ())

    def _read_extras(
        self, source: Any, used: set[str], state: State, problems: list[Problem]
    ) -> Extras:
        behaviour = state.extra or self.extra
        if behaviour == "ignore":
            return None
        extras = {}
        for key, value in source.items() if isinstance(source, Mapping) else ():
            try:
                if key in used:
                    continue
                if not isinstance(key, str):
                    raise invalid("invalid_key", key)
                if behaviour == "forbid":
                    raise invalid(self.unexpected, value)
                extras[self.check_extra_key(key, state)] = self.check_extra(value, state)
            except Invalid as error:
                problems += error.under(key)
        return extras if behaviour == "allow" else None

    def assign(self, data: dict[str, Any], state: State) -> dict[str, Any]:
        """Returns `data` with the assignment that `state` holds validated and made."""
        assert state.assignment is not None
        (name, value), state.assignment = state.assignment, None
        field = next((field for field in self.fields if field.name == name), None)
        state.data = {key: item for key, item in data.items() if key != name}
        state.field_name = name
        try:
            if field is None and self.extra != "allow":
                raise invalid("no_such_attribute", value, attribute=name)
            if field and field.frozen:
                raise invalid("frozen_field", value)
            return data | {name: (field.check if field else self.check_extra)(value, state)}
        except Invalid as error:
            raise Invalid(error.under(name)) from None


@builds("typed-dict")
def _typed_dict(schema: Schema, scope: Scope) -> Check:
    scope = scope.within(schema)
    total = scope.setting(schema, "total", "typed_dict_total", True)
    members = [Field(name, it, scope, total, "missing") for name, it in schema["fields"].items()]
    fields = Fields(schema, scope, members)

    def check(value: Any, state: State) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise invalid("dict_type", value)
        data, extras, _ = fields.read(value, state, value)
        return data | (extras or {})

    return check


@builds("model-fields")
def _model_fields(schema: Schema, scope: Scope) -> Check:
    members = [Field(name, it, scope, True, "missing") for name, it in schema["fields"].items()]
    fields = Fields(schema, scope, members)
    from_attributes = scope.setting(schema, "from_attributes")

    def check(value: Any, state: State) -> tuple[dict[str, Any], Extras, set[str]]:
        if state.assignment:
            name = state.assignment[0]
            data = fields.assign(dict(value), state)
            extras = {key: data.pop(key) for key in list(data) if key not in schema["fields"]}
            return data, extras if fields.extra == "allow" else None, {name}
        if not isinstance(value, (dict, Mapping)):
            if not (from_attributes if state.from_attributes is None else state.from_attributes):
                raise invalid("model_type", value, class_name=schema.get("model_name", "Model"))
            if type(value).__module__ in ("builtins", "datetime", "collections"):
                raise invalid("model_attributes_type", value)
        return fields.read(value, state, value)

    return check


def _is_trusted(value: Any, schema: Schema, scope: Scope) -> bool:
    """Whether an instance of the schema's class is accepted without looking inside."""
    policy = scope.setting(schema, "revalidate_instances", default="never")
    return bool(policy == "never" or (policy != "always" and type(value) is schema["cls"]))


@builds("model")
def _model(schema: Schema, scope: Scope) -> Check:
    cls = schema["cls"]
    # A model nested in another has been compiled before.
    compiled: Any = vars(cls).get("__pydantic_validator__")
    if type(compiled).__name__ == "SchemaValidator" and compiled.schema is schema:
        return compiled.check  # type: ignore[no-any-return]
    scope = scope.within(schema)
    inner = scope.compile(schema["schema"])
    is_root, post_init = schema.get("root_model"), schema.get("post_init")

    def contents(model: Any) -> Any:
        return model.root if is_root else model.__dict__ | (model.__pydantic_extra__ or {})

    def assign(model: Any, state: State, name: str, value: Any) -> Any:
        if is_root:
            state.assignment = None
            model.__dict__["root"] = inner(value, state)
        else:
            data, extras, _ = inner(contents(model) | {name: value}, state)
            _set(model, "__dict__", data)
            _set(model, "__pydantic_extra__", extras)
        model.__pydantic_fields_set__.add(name)
        return model

    def check(value: Any, state: State) -> Any:
        if state.assignment:
            return assign(value, state, *state.assignment)
        model, state.self_instance = state.self_instance, None
        source = value
        if model is None:
            if isinstance(value, cls) and _is_trusted(value, schema, scope):
                return value
            state.note_compatible()
            if isinstance(value, schema.get("generic_origin") or cls):
                source = contents(value)
            if schema.get("custom_init") and isinstance(source, dict):
                return call_user_code(lambda: cls(**source), value)
            model = cls.__new__(cls)
        if is_root:
            _set(model, "__dict__", {"root": inner(source, state)})
            given = set() if source is PydanticUndefined else {"root"}
        else:
            data, extras, given = inner(source, state)
            _set(model, "__dict__", data)
            _set(model, "__pydantic_extra__", extras)
            _set(model, "__pydantic_private__", None)
        _set(model, "__pydantic_fields_set__", given if source is value else value.model_fields_set)
        if post_init:
            call_user_code(getattr(model, post_init), value, state.context)
        return model

    return check


def _bind(
    call: ArgsKwargs, names: list[str], fields: Fields, state: State, *, variadic: bool = False
) -> tuple[dict[str, Any], Extras]:
    """Validates a call, of whose parameters those in `names` may be given by position."""
    source = dict(call.kwargs or {})
    keys = {it.name: it.aliases[0][0] if it.aliases else it.name for it in fields.fields}
    problems: list[Problem] = []
    for index, value in enumerate(call.args):
        if index >= len(names):
            if not variadic:
                problems += invalid("unexpected_positional_argument", value).under(index)
        elif (key := keys[names[index]]) in source:
            problems += invalid("multiple_argument_values", source[key]).under(key)
        else:
            source[key] = value
    positions = {name: index for index, name in enumerate(names[: len(call.args)])}
    try:
        data, extras, _ = fields.read(source, state, call, positions)
    except Invalid as error:
        raise Invalid(error.problems + problems) from None
    if problems:
        raise Invalid(problems)
    return data, extras


@builds("dataclass-args")
def _dataclass_fields(schema: Schema, scope: Scope) -> Check:
    described = [it for it in schema["fields"] if it.get("init", True) or has_default(it["schema"])]
    fields = Fields(
        schema, scope, [Field(it["name"], it, scope, True, "missing") for it in described]
    )
    fields.unexpected = "unexpected_keyword_argument"
    positional = [
        it["name"] for it in described if it.get("init", True) and not it.get("kw_only", True)
    ]
    init_only = [it["name"] for it in described if it.get("init_only")]

    def check(value: Any, state: State) -> tuple[dict[str, Any], list[Any]]:
        if state.assignment:
            return fields.assign(value, state), []
        if isinstance(value, ArgsKwargs):
            data, extras = _bind(value, positional, fields, state)
        elif isinstance(value, dict):
            data, extras, _ = fields.read(value, state, value)
        else:
            raise invalid("dataclass_type", value, class_name=schema["dataclass_name"])
        for_post_init = [data.pop(name) for name in init_only]
        return data | (extras or {}), for_post_init

    return check


@builds("dataclass")
def _dataclass(schema: Schema, scope: Scope) -> Check:
    scope = scope.within(schema)
    cls, inner, strict = schema["cls"], scope.compile(schema["schema"]), scope.strict(schema)

    def check(value: Any, state: State) -> Any:
        assigning = state.assignment is not None
        instance, state.self_instance = value if assigning else state.self_instance, None
        source = value
        if isinstance(value, schema.get("generic_origin") or cls):
            if not assigning and isinstance(value, cls) and _is_trusted(value, schema, scope):
                return value
            source = {name: getattr(value, name) for name in schema["fields"]}
        elif instance is None and not state.may_parse(value, strict):
            raise invalid("dataclass_exact_type", value, class_name=cls.__name__)
        data, for_post_init = inner(source, state)
        instance = cls.__new__(cls) if instance is None else instance
        for name, item in data.items():
            _set(instance, name, item)
        if schema.get("post_init") and not assigning:
            call_user_code(instance.__post_init__, value, *for_post_init)
        return instance

    return check


_MISSING_ARGUMENT = {
    "keyword_only": "missing_keyword_only_argument",
    "positional_only": "missing_positional_only_argument",
}


@builds("arguments")
def _arguments(schema: Schema, scope: Scope) -> Check:
    parameters = schema["arguments_schema"]
    members = [
        Field(
            it["name"], it, scope, True, _MISSING_ARGUMENT.get(it.get("mode"), "missing_argument")
        )
        for it in parameters
    ]
    positional = [it["name"] for it in parameters if it.get("mode") != "keyword_only"]
    positional_only = [it["name"] for it in parameters if it.get("mode") == "positional_only"]
    keywords, variadic = schema.get("var_kwargs_schema"), "var_args_schema" in schema
    unpacked = schema.get("var_kwargs_mode") == "unpacked-typed-dict"
    extras_policy = {
        "extra_behavior": "allow" if keywords else "forbid",
        "extras_schema": None if unpacked else keywords,
    }
    fields = Fields(schema | extras_policy, scope, members)
    fields.unexpected = "unexpected_keyword_argument"
    check_rest = scope.compile({"type": "list", "items_schema": schema.get("var_args_schema")})
    check_keywords = scope.compile(keywords if unpacked else None)

    def check(value: Any, state: State) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if isinstance(value, dict):
            value = ArgsKwargs((), value)
        elif isinstance(value, (list, tuple)):
            value = ArgsKwargs(tuple(value))
        elif not isinstance(value, ArgsKwargs):
            raise invalid("arguments_type", value)
        data, extras = _bind(value, positional, fields, state, variadic=variadic)
        args = [data.pop(name) for name in positional[: len(value.args)]]
        rest = check_rest(list(value.args[len(positional) :]), state)
        args += [data.pop(name) for name in positional_only[len(args) :]]
        return (*args, *rest), data | check_keywords(extras or {}, state)

    return check


@builds("call")
def _call(schema: Schema, scope: Scope) -> Check:
    check_arguments = scope.compile(schema["arguments_schema"])
    check_result = scope.compile(schema.get("return_schema"))

    def check(value: Any, state: State) -> Any:
        args, kwargs = check_arguments(value, state)
        return check_result(schema["function"](*args, **kwargs), state)

    return check


@builds("named-tuple")
def _named_tuple(schema: Schema, scope: Scope) -> Check:
    arguments = {"type": "arguments", "arguments_schema": schema["fields"]}
    build = _call({"arguments_schema": arguments, "function": schema["cls"]}, scope)

    def check(value: Any, state: State) -> Any:
        if not isinstance(value, schema["cls"]):
            state.note_compatible()
        return build(value, state)

    return check
