// A toolcell plugin, which is a plain command: `list` prints the tools, and `call NAME` reads the
// arguments as JSON on stdin and prints the result.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const tools = `[{
	"name": "starter_greet",
	"description": "Greets someone.",
	"inputSchema": {
		"type": "object",
		"properties": {"name": {"type": "string", "description": "Who to greet.", "default": "world"}}
	}
}]`

// greet gets arguments that toolcell has checked against the schema.
func greet(input io.Reader) (string, error) {
	arguments := struct {
		Name string `json:"name"`
	}{Name: "world"}
	if err := json.NewDecoder(input).Decode(&arguments); err != nil {
		return "", err
	}
	if arguments.Name == "" {
		return "", errors.New("the name is empty")
	}
	return "Hello, " + arguments.Name + "!", nil
}

func run(words []string, input io.Reader) (string, error) {
	switch {
	case len(words) == 1 && words[0] == "list":
		return tools, nil
	case len(words) == 2 && words[0] == "call" && words[1] == "starter_greet":
		return greet(input)
	}
	return "", errors.New("usage: list | call TOOL")
}

func main() {
	result, err := run(os.Args[1:], os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(result)
}
