package structs

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
)

func text(n int) string { return strings.Repeat("a", n) }

func someFleet() Spec {
	return Spec{Kind: Fleet, Name: "web", Template: Template{Command: []string{"x"}, Ports: []Port{{Name: "http"}}, Checks: []Check{{Name: "up"}}}}
}

func TestSpecDefaults(t *testing.T) {
	want := Spec{Kind: Fleet, Name: "web", Queue: "default", Options: Options{LostAfter: Minute}, Template: Template{
		Command: []string{"x"}, Resources: Resources{CPU: 100, Memory: 256 * MiB}, Ports: []Port{{Name: "http", Protocol: "tcp"}},
		Checks:      []Check{{Name: "up", Port: "http", Interval: 2 * Second, Timeout: 2 * Second, Failures: 2}},
		ServicePort: "http", ShutdownDelay: new(5 * Second), Grace: new(10 * Second),
	}}
	want.Update = Update{Strategy: Rolling, Surge: "25%", Unavailable: "25%", MinUptime: new(Second), Deadline: new(10 * Minute)}
	got := someFleet()
	for range 2 { // the CLI and the server each do it
		if err := got.Normalize(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Normalize = %v, and gave %+v", err, got)
		}
	}
}

func TestSpecBoundaries(t *testing.T) {
	// Each setting is accepted at last, and refused at next.
	for i, tc := range []struct {
		path       string
		set        func(*Spec, int64)
		last, next int64
	}{
		{"name", func(s *Spec, n int64) { s.Name = text(int(n)) }, 63, 64},
		{"count", func(s *Spec, n int64) { s.Count = new(int(n)) }, 0, -1},
		{"count", func(s *Spec, n int64) { s.Count = new(int(n)) }, MaxCount, MaxCount + 1},
		{"count", func(s *Spec, n int64) { s.Kind, s.Template.Checks, s.Count = Job, nil, new(int(n)) }, 1, 0},
		{"cpu", func(s *Spec, n int64) { s.Template.Resources.CPU = MilliCPU(n) }, 1, -1},
		{"cpu", func(s *Spec, n int64) { s.Template.Resources.CPU = MilliCPU(n) }, int64(MaxCPU), int64(MaxCPU + 1)},
		{"memory", func(s *Spec, n int64) { s.Template.Resources.Memory = Bytes(n) }, int64(MiB), int64(MiB - 1)},
		{"lost_after", func(s *Spec, n int64) { s.LostAfter = Duration(n) }, int64(Second), int64(Second - 1)},
		{"grace", func(s *Spec, n int64) { s.Template.Grace = new(Duration(n)) }, 0, -1},
		{"shutdown_delay", func(s *Spec, n int64) { s.Template.ShutdownDelay = new(Duration(n)) }, int64(MaxDuration), int64(MaxDuration + 1)},
		{"command", func(s *Spec, n int64) { s.Template.Command[0] = text(int(n)) }, MaxLaunchBytes - 1, MaxLaunchBytes},
		{"tags", func(s *Spec, n int64) { s.Template.Tags = make([]string, n) }, MaxTags, MaxTags + 1},
		{"meta", func(s *Spec, n int64) { s.Template.Meta = map[string]string{"k": text(int(n))} }, MaxMetaValueBytes, MaxMetaValueBytes + 1},
		{"port.http.static", func(s *Spec, n int64) { s.Template.Ports[0].Static = int(n) }, 65535, 65536},
		{"check.up.interval", func(s *Spec, n int64) { s.Template.Checks[0].Interval = Duration(n) * Millisecond }, 100, 99},
	} {
		for value, want := range map[int64]string{tc.last: "", tc.next: tc.path} {
			if got := refusedPath(func(s *Spec) { tc.set(s, value) }); got != want {
				t.Errorf("case %d at %d: refused %q, want %q", i, value, got, want)
			}
		}
	}
}

func refusedPath(change func(*Spec)) string {
	spec := someFleet()
	change(&spec)
	err := spec.Normalize()
	if refusal, ok := errors.AsType[*FieldError](err); ok {
		return strings.Join(refusal.Path, ".")
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func TestSpecRefusals(t *testing.T) {
	for want, change := range map[string]func(*Spec){
		"kind":          func(s *Spec) { s.Kind = "" },
		"name":          func(s *Spec) { s.Name = ServerService },
		"transient":     func(s *Spec) { s.Transient = true },
		"check":         func(s *Spec) { s.Kind = Job },
		"command":       func(s *Spec) { s.Template.Command = []string{"x", "$(MUSTER_PORT_HTPP)"} },
		"env":           func(s *Spec) { s.Template.Env = map[string]string{"MUSTER_NODE": "x"} },
		"service_port":  func(s *Spec) { s.Template.Ports = []Port{{Name: "a"}, {Name: "b"}} },
		"port.a":        func(s *Spec) { s.Template.Ports = []Port{{Name: "a"}, {Name: "a"}} },
		"port.b.static": func(s *Spec) { s.Template.Ports = []Port{{Name: "a", Static: 80}, {Name: "b", Static: 80}} },
		"check.up.port": func(s *Spec) { s.Template.Ports[0].Protocol = "udp" },
		"check.up.http": func(s *Spec) { s.Template.Checks[0].HTTP = "http://web/" },
		"":              func(s *Spec) { s.Template.Command = []string{"x", "$$(MUSTER_X) $(date) $(MUSTER_PORT_HTTP)"} },
	} {
		if got := refusedPath(change); got != want {
			t.Errorf("refused %q, want %q", got, want)
		}
	}
}

func TestTrimOutputLeavesNoHalfCharacter(t *testing.T) {
	if got, want := TrimOutput(text(MaxCheckOutputBytes-1)+"é"), text(MaxCheckOutputBytes-1); got != want {
		t.Errorf("TrimOutput kept %d bytes, want %d", len(got), len(want))
	}
}

func TestUpdateBufferAndLabelsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		`"Update": {"Surge": 2, "Unavailable": "0%"}`:        "<nil>",
		`"Update": {"Strategy": "inplace"}`:                  `"in_place"?`,
		`"Update": {"Surge": 0, "Unavailable": 0}`:           "update.unavailable: with no surge",
		`"Update": {"Surge": -1}`:                            "update.surge: -1 is outside",
		`"Update": {"Surge": 1.5}`:                           "neither a whole number nor a percentage",
		`"Update": {"Surge": "101%"}`:                        "outside 0% to 100%",
		`"Update": {"Strategy": "recreate", "Surge": 1}`:     "recreate replaces all",
		`"Update": {"Strategy": "in_place", "Surge": 1}`:     "remove surge",
		`"Update": {"Surge": 1}, "EveryNode": true`:          "remove surge",
		`"Update": {"Strategy": "rolling", "Canaries": 1}`:   `set strategy = "canary"`,
		`"Update": {"Canaries": 0}`:                          "at least one",
		`"Update": {"Deadline": "1s"}`:                       "before a min_uptime of 1s",
		`"Buffer": {"Ready": "99.99%"}`:                      "<nil>",
		`"Buffer": {"Ready": "100%"}`:                        "buffer.ready: give how many",
		`"Buffer": {"Max": 4}`:                               "buffer.ready: give how many",
		`"Buffer": {"Ready": 5, "Max": 4}`:                   "raise it to 5",
		`"Buffer": {"Ready": 1}, "Count": 1`:                 "remove one of the two",
		`"Labels": {"example.com/cost centre": "R&D, east"}`: "<nil>",
		`"Labels": {"note": "two\nlines"}`:                   "control character",
	} {
		spec := someFleet()
		if err := json.Unmarshal([]byte("{"+settings+"}"), &spec); err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		if err := spec.Normalize(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: Normalize = %v, want %q", settings, err, want)
		}
	}
}

func TestAbridgeOutput(t *testing.T) {
	full := strings.Repeat("x", MaxCheckOutputBytes)
	for _, tc := range []struct {
		name, output string
		limit        int
		want         string
	}{
		{"at the limit", full, MaxCheckOutputBytes, full},
		{"one over", full + "x", MaxCheckOutputBytes, full + " ... (captured 4096 of 4097 bytes)"},
		{"a lower limit", "abcdef", 5, "abcde ... (captured 5 of 6 bytes)"},
		{"a higher limit", full + "x", 1 << 20, full + " ... (captured 4096 of 4097 bytes)"},
		{"half a character", full[1:] + "é", MaxCheckOutputBytes, full[1:] + " ... (captured 4095 of 4097 bytes)"},
		{"a note past the limit", full + "x ... (captured 1 of 2 bytes)", MaxCheckOutputBytes, full + " ... (captured 4096 of 4125 bytes)"},
	} {
		stored := HealthCheck{CheckID: "c", Output: AbridgeOutput(tc.output, tc.limit)}
		if stored.Output != tc.want {
			t.Errorf("%s: got %q", tc.name, strings.TrimLeft(stored.Output, "x"))
		}
		if err := stored.Normalize(); err != nil || stored.Output != tc.want {
			t.Errorf("%s: the catalog makes it %q (%v)", tc.name, strings.TrimLeft(stored.Output, "x"), err)
		}
	}
}

func TestScheduleAcrossChangesOfTheClock(t *testing.T) {
	for name, tc := range map[string]struct{ cron, after, want string }{
		"summer":                        {"0 9 * * *", "2027-07-01T00:00:00Z", "2027-07-01T07:00:00Z"},
		"winter":                        {"0 9 * * *", "2027-01-01T08:00:00Z", "2027-01-02T08:00:00Z"},
		"a time that is left out":       {"30 2 * * *", "2027-03-27T12:00:00Z", "2027-03-28T01:30:00Z"},
		"a time that comes twice":       {"30 2 * * *", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"},
		"hourly, as the clocks go back": {"30 * * * *", "2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z"},
		"seconds first":                 {"*/15 * * * * *", "2027-01-01T00:00:00Z", "2027-01-01T00:00:15Z"},
	} {
		after, err := time.Parse(time.RFC3339, tc.after)
		got := Schedule{Cron: tc.cron, TimeZone: "Europe/Paris"}.Next(TimeOf(after)).Std().Format(time.RFC3339)
		if err != nil || got != tc.want {
			t.Errorf("%s: Next = %s, %v, want %s", name, got, err, tc.want)
		}
	}
}

// FuzzSchedule makes sure that no schedule can bring down the server that reads it.
func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"@hourly", "*/5 1-3,7 1 NOV-MAR 5-7", "50-10 * * * *", "@every 90m", "1 2 3 4 5 6"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const now = Time(1_800_000_000 * Second)
		if s := (Schedule{Cron: text}); s.normalize() == nil && s.Next(now) != 0 && s.Next(now) <= now {
			t.Errorf("%q is next due at %s", text, s.Next(now).Std())
		}
	})
}

func TestScheduleRefusals(t *testing.T) {
	for cron, want := range map[string]string{
		"30 4 * * * *":    `as in Nomad, it runs daily (minute 30, hour 4): write "30 4 * * *". With seconds first it runs hourly (second 30, minute 4): write "30 4 * * * ?"`,
		"*/5 * * * * *":   `it begins with minute */5, hour *: write "*/5 * * * *"`,
		"0 30 4 * * *":    `Nomad, it is no schedule, since its hour is "30". With seconds first it runs daily`,
		"30 4 * * * 2031": "names no year",
		"0 30 4 * * ? *":  "it has 7 fields",
		"61 * * * *":      `its minute is "61"; give 0 to 59`,
		"0 0 L * *":       `its day of the month is "L"`,
		"0 0 * * 5#3":     `its day of the week is "5#3"`,
		"H * * * *":       `its minute is "H"`,
		"0 *-5 * * *":     `its hour is "*-5"`,
		"@every 1d":       "whole seconds, minutes or hours",
		"@every 1500ms":   "whole seconds, minutes or hours",
		"@reboot":         "the words are @hourly",
		" ":               "it has 0 fields",
	} {
		if err := (&Schedule{Cron: cron}).normalize(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", cron, err, want)
		}
	}
}

func TestStoredSixFieldsMeanWhatTheirNewSpellingDoes(t *testing.T) {
	for _, cron := range []string{"30 4 * * * *", "0 0 4 15 * *", "*/15 * * 1,20 NOV *"} {
		stored := Schedule{Cron: cron, TimeZone: "UTC"}
		submitted := stored.Unambiguous()
		testutil.Must(t, submitted.normalize())
		for at, n := Time(1_800_000_000*Second), 0; n < 50; at, n = stored.Next(at), n+1 {
			if was, is := stored.Next(at), submitted.Next(at); was == 0 || was != is {
				t.Fatalf("%q is due at %s, and %q at %s", cron, was.Std(), submitted.Cron, is.Std())
			}
		}
	}
}
