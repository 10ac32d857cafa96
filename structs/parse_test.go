package structs

import (
	"encoding/json"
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
