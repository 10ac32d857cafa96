package command

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
)

// say prints a line of the command's result.
func (in *invocation) say(format string, args ...any) {
	fmt.Fprintln(in.stdout, printable(fmt.Sprintf(format, args...)))
}

// warn prints a line that is about the command, and not its result.
func (in *invocation) warn(format string, args ...any) {
	fmt.Fprintln(in.stderr, paletteFor(in.stderr).paint(yellow, "muster:"), printable(fmt.Sprintf(format, args...)))
}

// printData prints what a script may need byte for byte, so it is changed only for a terminal.
func (in *invocation) printData(data string) {
	if isTerminal(in.stdout) {
		data = printable(data)
	}
	fmt.Fprintln(in.stdout, data)
}

// dataLine keeps data, such as a key, from passing for several lines on a terminal.
func (in *invocation) dataLine(data string) string {
	if isTerminal(in.stdout) {
		return escape(data, "")
	}
	return data
}

func (in *invocation) printLines(lines []string, asJSON bool) error {
	if asJSON {
		return printJSON(in.stdout, lines)
	}
	for _, line := range lines {
		in.printData(in.dataLine(line))
	}
	return nil
}

func (in *invocation) jsonFlag() *bool {
	in.flags.BoolVar(&in.asJSON, "json", false, "print JSON")
	return &in.asJSON
}

// alwaysJSON spares scripts from knowing which commands need no -json.
func (in *invocation) alwaysJSON() { in.flags.Bool("json", false, "print JSON, as it always does") }

// announce is for a command that goes on to show progress. With -json it prints
// the record, and sends all that follows to standard error.
func announce[T any](in *invocation, record T) error {
	if !in.asJSON {
		return nil
	}
	stdout := in.stdout
	in.stdout = in.stderr
	return printJSON(stdout, record)
}

// printJSON prints a list with nothing in it as [], never as null.
func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(jsonEscaper{w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Len() == 0 {
		return encoder.Encode([]T{})
	}
	return encoder.Encode(value)
}

// maxDataBytes bounds what is read from a file or a pipe.
const maxDataBytes = 1 << 30

// readData returns a file's content for "@FILE", standard input for "-", and otherwise the argument itself.
func (in *invocation) readData(argument string) ([]byte, error) {
	source := in.stdin
	if path, named := strings.CutPrefix(argument, "@"); named {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	} else if argument != "-" {
		return []byte(argument), nil
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDataBytes+1))
	if len(data) > maxDataBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", argument, maxDataBytes)
	}
	return data, err
}
