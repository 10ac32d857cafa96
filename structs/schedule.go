package structs

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // for a machine that has no zones of its own

	cron "github.com/netresearch/go-cron"
)

// Overlap says what happens when a job is due while its last run goes on.
type Overlap string

// The choices.
const (
	OverlapSkip    Overlap = "skip"
	OverlapReplace Overlap = "replace"
)

const allHours = 1<<24 - 1

// Schedule says when a job runs. The zero value runs it once, at once.
type Schedule struct {
	Cron     string `codec:"cron,omitempty" setting:"schedule"`
	TimeZone string `codec:"time_zone,omitempty"`
	// Overlap is "skip" or "replace": what happens when the job is due while its last run goes on.
	Overlap Overlap `codec:"overlap,omitempty"`
}

// Next returns the first time after t at which the job is due, or 0 if there is none.
// It depends on the machine's time zones, so no command of the state machine may call it.
func (s Schedule) Next(t Time) Time {
	expression, cronErr := cronParser.Parse(s.Cron)
	zone, zoneErr := time.LoadLocation(s.TimeZone)
	if cronErr != nil || zoneErr != nil {
		return 0
	}
	last := t.Std().In(zone)
	next := expression.Next(last)
	// When the clocks go back, a schedule that names its hours is not due again in the repeated one.
	if spec, ok := expression.(*cron.SpecSchedule); ok && spec.Hour&allHours != allHours {
		for !next.IsZero() && next.Format(time.DateTime) <= last.Format(time.DateTime) {
			next = expression.Next(next)
		}
	}
	if next.IsZero() {
		return 0
	}
	return TimeOf(next)
}

// Unambiguous returns the schedule as it must be submitted. One that was stored with six fields that end in "*" has seconds first.
func (s Schedule) Unambiguous() Schedule {
	if fields := strings.Fields(s.Cron); mayEndInYear(fields) {
		s.Cron = strings.Join(fields[:5], " ") + " ?"
	}
	return s
}

func (s *Schedule) normalize() error {
	if s.Cron == "" {
		if *s != (Schedule{}) {
			return Field{"schedule"}.Refuse("time_zone and overlap mean nothing without one")
		}
		return nil
	}
	s.TimeZone, s.Overlap = cmp.Or(s.TimeZone, "UTC"), keyword(s.Overlap, OverlapSkip)
	if strings.EqualFold(s.TimeZone, "UTC") {
		s.TimeZone = "UTC"
	}
	if words := strings.Fields(s.Cron); len(words) > 0 && words[0][0] == '@' {
		words[0] = strings.ToLower(words[0])
		s.Cron = strings.Join(words, " ")
	}
	cronErr := checkCron(s.Cron)
	_, zoneErr := time.LoadLocation(s.TimeZone)
	switch {
	case cronErr != nil:
		return Field{"schedule"}.Refuse("%v", cronErr)
	case zoneErr != nil || s.TimeZone == "Local":
		return Field{"time_zone"}.Refuse(`%q is not a time zone, such as "UTC" or "Europe/Paris"`, s.TimeZone)
	case s.Overlap != OverlapSkip && s.Overlap != OverlapReplace:
		return Field{"overlap"}.Refuse(`%q is neither "skip" nor "replace"`, s.Overlap)
	case s.Next(1) == 0:
		return Field{"schedule"}.Refuse("%q names a day that never comes", s.Cron)
	}
	return nil
}
