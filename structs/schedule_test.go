package structs

import (
	"strings"
	"testing"
	"time"
)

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
		if err := submitted.normalize(); err != nil {
			t.Fatal(err)
		}
		for at, n := Time(1_800_000_000*Second), 0; n < 50; at, n = stored.Next(at), n+1 {
			if was, is := stored.Next(at), submitted.Next(at); was == 0 || was != is {
				t.Fatalf("%q is due at %s, and %q at %s", cron, was.Std(), submitted.Cron, is.Std())
			}
		}
	}
}
