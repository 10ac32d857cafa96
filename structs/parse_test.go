package structs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// checkParse expects each of good to give its value, and each of bad an error.
func checkParse[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gave %v, want an error", text, got)
		}
	}
}

func fromJSON[T any](text string) (v T, _ error) {
	err := json.Unmarshal([]byte(text), &v)
	return v, err
}

func TestParseCPU(t *testing.T) {
	checkParse(t, ParseCPU, map[string]MilliCPU{"0.001": 1, "1.001": 1001, "0.29": 290, "999999.999": MaxCPU - 1, "1000000": MaxCPU},
		"", "0", "-1", "0.0009", "0.0015", "1000000.001", "NaN", "Inf", "0.5m", "500M", "m", "0,5")
	checkParse(t, ParseCPU, map[string]MilliCPU{"500m": 500, "1500 m": 1500, "1m": 1})
}

func TestParseBytes(t *testing.T) {
	checkParse(t, ParseBytes, map[string]Bytes{"1MiB": MiB, "64 mib": 64 * MiB, "512Mi": 512 * MiB, "1.5GB": 1_500_000_000, "1PiB": MaxMemory},
		"", "64", "1048575B", "1MB", "1,5GB", "-1GiB", "1.1PiB", "99EiB", "MiB", "1 parsec", "512m", "512M", "1.5 g")
}

func TestParsePortRange(t *testing.T) {
	checkParse(t, ParsePortRange, map[string]PortRange{"1-65535": {1, 65535}, "80 - 80": {80, 80}},
		"", "80", "0-1", "2-1", "1-65536", "1-2-3", "a-b", "1-99999999999999999999")
}

func TestValuesInJSON(t *testing.T) {
	checkParse(t, fromJSON[Duration], map[string]Duration{`"1m30s"`: 90 * Second, `1000000`: Millisecond, `""`: 0, `null`: 0}, `"30"`, `1.5`, `true`)
	checkParse(t, fromJSON[JSONObject], map[string]JSONObject{`{ "a": 1 }`: `{"a":1}`, `{ }`: "", `null`: ""}, `[]`, `"a"`)
	got, err := json.Marshal([]any{Time(0), Time(Second), 90 * Second, JSONObject("")})
	if want := `[null,"1970-01-01T00:00:01Z","1m30s",null]`; string(got) != want {
		t.Errorf("Marshal = %s, %v; want %s", got, err, want)
	}
}

// checkRereads checks that a value that was read from text is read again from its own.
func checkRereads[T interface {
	comparable
	fmt.Stringer
}](t *testing.T, parse func(string) (T, error), text string) {
	if value, err := parse(text); err == nil {
		if again, err := parse(value.String()); err != nil || again != value {
			t.Errorf("%q is read as %T %s, and that as %s, %v", text, value, value, again, err)
		}
	}
}

func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{
		"", "64MiB", "1.5 gb", "1PiB", "1e3MB", "0.001", "1e6", "NaN", "0x1p-2", "12.34%", "-0%", "1m30s", " 1 h 30 min", "1.5d", "-2562047h", "200000d", "1-65535", "+1-+2",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRereads(t, ParseDuration, text)
		checkRereads(t, ParseCPU, text)
		checkRereads(t, ParsePercent, text)
		checkRereads(t, ParsePortRange, text)
		if size, err := ParseBytes(text); err == nil { // it is shown rounded
			if shown, err := ParseBytes(size.String()); err != nil || shown < size*9/10 || shown > size*11/10 {
				t.Errorf("%q is read as %d bytes, and shown as %s, %v", text, size, size, err)
			}
		}
		if a := Amount(text); a.validate(nil) == nil && (a.Floor(7) < 0 || a.Floor(7) > a.Ceil(7)) {
			t.Errorf("%q of 7 is from %d to %d", text, a.Floor(7), a.Ceil(7))
		}
	})
}

func depthOf(text string) (deepest int) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
}

func FuzzJSONShape(f *testing.F) {
	for _, seed := range []string{`1`, `[[]]`, `[[[]]]`, `{"[[[": "\"[[[", "\\": [1]}`, `["]]]\\", [[0]]]`, `"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.Repeat("[", MaxJSONDepth-2) + text + strings.Repeat("]", MaxJSONDepth-2)
		err := CheckJSONShape("it", []byte(text))
		if depth := depthOf(text); json.Valid([]byte(text)) && (CodeOf(err) == Invalid) != (depth > MaxJSONDepth) {
			t.Errorf("at a depth of %d: %v", depth, err)
		}
	})
}

func TestParseSignal(t *testing.T) {
	for text, want := range map[string]Signal{
		"SIGINT": 2, "quit": 3, "9": 9, "SIGWINCH": 28, "SIGRTMIN+3": 37, "RTMAX-1": 63, "": 0, "-": 0, "65": 0, "RTMIN-1": 0, "RTMAXIMUM": 0,
	} {
		if got, ok := ParseSignal(text); ok != (want != 0) || ok && got != want {
			t.Errorf("ParseSignal(%q) = %d, %t; want %d", text, got, ok, want)
		}
	}
}
