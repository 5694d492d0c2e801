"""The entry points of validation."""

from typing import Any

from . import containers, records, scalars, temporal, urls  # noqa: F401  (they add their builders)
from .combinators import has_default, parse_json
from .compiler import Check, Scope, State
from .errors import Invalid, ValidationError
from .naming import schema_name
from .values import PydanticUndefined, Schema, Some


class SchemaValidator:
    def __init__(
        self, schema: Schema, config: dict[str, Any] | None = None, _use_prebuilt: bool = True
    ) -> None:
        self.schema = schema
        self._config = config or {}
        # Compiled now, so that what cannot be enforced fails where the type is defined.
        self.check = Scope(self._config).compile(schema)

    @property
    def title(self) -> str:
        return self._config.get("title") or schema_name(self.schema)

    def _run(self, check: Check, value: Any, options: dict[str, Any]) -> Any:
        if options.get("allow_partial") not in (None, False, "off"):
            raise NotImplementedError("partial validation is not supported in toolcell")
        state = State()
        state.__dict__.update(options)
        try:
            return check(value, state)
        except Invalid as error:
            hide_input = self._config.get("hide_input_in_errors", False)
            raise ValidationError(self.title, error.problems, hide_input) from None

    def validate_python(self, input: Any, **options: Any) -> Any:
        return self._run(self.check, input, options)

    def validate_json(self, input: Any, **options: Any) -> Any:
        def check(text: Any, state: State) -> Any:
            return self.check(parse_json(text), state)

        return self._run(check, input, options | {"mode": "json"})

    def validate_strings(self, input: Any, **options: Any) -> Any:
        return self._run(self.check, input, options | {"mode": "json", "strict": False})

    def validate_assignment(
        self, obj: Any, field_name: str, field_value: Any, **options: Any
    ) -> Any:
        return self._run(self.check, obj, options | {"assignment": (field_name, field_value)})

    def isinstance_python(self, input: Any, **options: Any) -> bool:
        try:
            self.validate_python(input, **options)
        except ValidationError:
            return False
        return True

    def get_default_value(self, **options: Any) -> Some[Any] | None:
        if not has_default(self.schema):
            return None
        return Some(self.validate_python(PydanticUndefined, **options))
