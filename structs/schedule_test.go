package structs

import (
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
