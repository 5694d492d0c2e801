// A command plugin with a text result. Try: toolcell build examples/go --name tables
package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
)

const tools = `[{
	"name": "csv_to_markdown",
	"description": "Turns CSV, whose first row names the columns, into a Markdown table.",
	"inputSchema": {"type": "object", "properties": {"csv": {"type": "string"}}, "required": ["csv"]},
	"annotations": {"readOnlyHint": true}
}]`

var escaper = strings.NewReplacer("|", `\|`, "\n", "<br>")

func markdown(text string) (string, error) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		return "", err
	}
	if len(rows) == 0 {
		return "", errors.New("the CSV has no rows")
	}
	var table strings.Builder
	for number, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(&table, "| %s ", escaper.Replace(cell))
		}
		table.WriteString("|\n")
		if number == 0 {
			table.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return table.String(), nil
}

func main() {
	// log.Fatal writes to stderr and exits with 1, which makes a tool error.
	log.SetFlags(0)
	switch strings.Join(os.Args[1:], " ") {
	case "list":
		fmt.Print(tools)
	case "call csv_to_markdown":
		var arguments struct{ CSV string }
		if err := json.NewDecoder(os.Stdin).Decode(&arguments); err != nil {
			log.Fatal(err)
		}
		table, err := markdown(arguments.CSV)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(table)
	default:
		log.Fatal("usage: list | call csv_to_markdown")
	}
}
