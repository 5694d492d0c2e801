package main

import (
	"strings"
	"testing"
)

func TestGreetsByName(t *testing.T) {
	result, err := run([]string{"call", "starter_greet"}, strings.NewReader(`{"name": "Ada"}`))
	if err != nil || result != "Hello, Ada!" {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestAnEmptyNameIsAnError(t *testing.T) {
	if _, err := greet(strings.NewReader(`{"name": ""}`)); err == nil {
		t.Error("got no error")
	}
}
