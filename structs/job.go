package structs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Defaults and limits of a job's settings.
const (
	DefaultRetryDelay = Second
	MaxRetries        = 1000
	// maxRetryDelay is where the doubling stops, unless the first delay is longer.
	maxRetryDelay = 5 * Minute
)

// Batch holds the settings that only a job has.
type Batch struct {
	// Parallelism, if set, is the most indexes that run at once.
	Parallelism int `codec:"parallelism,omitempty" json:",omitempty"`
	// Retries is how often an index that fails runs again: after RetryDelay, which doubles each time.
	Retries    int      `codec:"retries,omitempty" json:",omitempty" setting:",zero"`
	RetryDelay Duration `codec:"retry_delay,omitempty" json:",omitempty"`
	// TimeLimit, if set, fails a container that has run this long.
	TimeLimit Duration `codec:"time_limit,omitempty" json:",omitempty"`
	Schedule  Schedule `codec:"schedule" json:",omitzero" setting:",inline"`
}

// Backoff returns how long an index waits after its latest failure.
func (b *Batch) Backoff(failures int) Duration {
	if b.RetryDelay >= maxRetryDelay {
		return b.RetryDelay
	}
	return min(b.RetryDelay<<min(failures-1, 20), maxRetryDelay)
}

func (b *Batch) normalizeBatch(kind Kind) error {
	if name := b.setting(); kind != Job && name != "" {
		return FieldPath{name}.Refuse("only a job takes %s; remove it, or make this a job", name)
	}
	if b.Retries > 0 {
		b.RetryDelay = cmp.Or(b.RetryDelay, DefaultRetryDelay)
	} else if b.RetryDelay != 0 {
		return FieldPath{"retry_delay"}.Refuse("nothing is retried; set retries too")
	}
	return cmp.Or(
		ValidateRange(FieldPath{"parallelism"}, b.Parallelism, 0, MaxCount),
		ValidateRange(FieldPath{"retries"}, b.Retries, 0, MaxRetries),
		ValidateDuration(FieldPath{"retry_delay"}, b.RetryDelay, 0),
		ValidateDuration(FieldPath{"time_limit"}, b.TimeLimit, 0),
		b.Schedule.normalize(),
	)
}

// setting names one that is in use, or returns "".
func (b *Batch) setting() string {
	switch {
	case b.Parallelism != 0:
		return "parallelism"
	case b.Retries != 0:
		return "retries"
	case b.TimeLimit != 0:
		return "time_limit"
	case b.Schedule.Cron != "":
		return "schedule"
	}
	return ""
}

// Progress accounts for the indexes of a job's attempt.
//
// Invariant: each index below Next is in exactly one place: an active container,
// Again, Succeeded or Failed. So reaping a container's record never reruns it.
type Progress struct {
	Next      int     `codec:"next,omitempty"`
	Again     []Rerun `codec:"again,omitempty"`
	Succeeded int     `codec:"succeeded,omitempty"`
	Failed    int     `codec:"failed,omitempty"`
}

// Rerun is an index that must run again, but not before At.
type Rerun struct {
	Index int  `codec:"index"`
	At    Time `codec:"at,omitempty"`
}

// Setback records the failures of one index in a job's current attempt. An index that never failed has none.
type Setback struct {
	Application string `codec:"application"`
	Index       int    `codec:"index"`
	Failures    int    `codec:"failures"`
	// Exit is that of the latest failure, and Final is set if no retry was left.
	Exit  Exit `codec:"exit"`
	Final bool `codec:"final,omitempty"`
	RaftIndex
}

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
			return FieldPath{"schedule"}.Refuse("time_zone and overlap mean nothing without one")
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
		return FieldPath{"schedule"}.Refuse("%v", cronErr)
	case zoneErr != nil || s.TimeZone == "Local":
		return FieldPath{"time_zone"}.Refuse(`%q is not a time zone, such as "UTC" or "Europe/Paris"`, s.TimeZone)
	case s.Overlap != OverlapSkip && s.Overlap != OverlapReplace:
		return FieldPath{"overlap"}.Refuse(`%q is neither "skip" nor "replace"`, s.Overlap)
	case s.Next(1) == 0:
		return FieldPath{"schedule"}.Refuse("%q names a day that never comes", s.Cron)
	}
	return nil
}

const maxCronBytes = 512

// cronParser reads what crontab does, with seconds as an optional first field.
var cronParser = cron.MustNewParser(
	cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.StepWildcard)

// cronFields describes the six fields, of which the first may be left out.
var cronFields = []struct{ name, values string }{
	{"second", "0 to 59"}, {"minute", "0 to 59"}, {"hour", "0 to 23"},
	{"day of the month", "1 to 31"}, {"month", "1 to 12 or JAN to DEC"}, {"day of the week", "0 to 7 or SUN to SAT"},
}

// mayEndInYear reports whether Nomad, whose sixth field is the year, would read the fields as another schedule.
func mayEndInYear(fields []string) bool { return len(fields) == 6 && fields[5] == "*" }

// checkCron refuses a schedule that is submitted. The parser's own errors are about its insides, so none is shown.
func checkCron(text string) error {
	fields := strings.Fields(text)
	if mayEndInYear(fields) && !strings.ContainsAny(text, "=@") && len(text) <= maxCronBytes {
		five := strings.Join(fields[:5], " ")
		return fmt.Errorf("%.80q has two readings. With the year last, as in Nomad, %s. With seconds first %s",
			text, readingOf(fields[:5], five), readingOf(fields, five+" ?"))
	}
	if fault := cronFault(text); fault != "" {
		return fmt.Errorf(`%.80q is not a schedule, such as "30 4 * * *" or "@hourly": %s`, text, fault)
	}
	return nil
}

// readingOf says what the fields mean, and how to spell that.
func readingOf(fields []string, spelled string) string {
	if fault := cronFault(spelled); fault != "" {
		fault, _, _ = strings.Cut(fault, ";")
		return "it is no schedule, since " + fault
	}
	return fmt.Sprintf("it %s: write %.80q", describeCron(fields), spelled)
}

// describeCron words five or six fields so that they read after "it".
func describeCron(fields []string) string {
	first := len(cronFields) - len(fields)
	fixed := slices.IndexFunc(fields, func(f string) bool { return strings.Trim(f, "0123456789") != "" })
	often := map[int]string{1: "every minute", 2: "hourly", 3: "daily", 4: "monthly", 5: "yearly"}[first+fixed]
	reading := fmt.Sprintf("%s %.20s, %s %.20s", cronFields[first].name, fields[0], cronFields[first+1].name, fields[1])
	if fixed < 0 || often == "" || slices.ContainsFunc(fields[fixed:], func(f string) bool { return f != "*" }) {
		return "begins with " + reading
	}
	return fmt.Sprintf("runs %s (%s)", often, reading)
}

// cronFault says what is wrong with a schedule, or returns "".
func cronFault(text string) string {
	fields := strings.Fields(text)
	switch {
	case len(text) > maxCronBytes:
		return "it is too long"
	case strings.Contains(text, "TZ="):
		return "its zone goes in time_zone"
	case strings.HasPrefix(text, "@"):
		return wordFault(fields)
	case len(fields) != 5 && len(fields) != 6:
		return fmt.Sprintf("it has %s; give minute, hour, day of the month, month and day of the week, with seconds first if wanted, and no year",
			Plural(len(fields), "field"))
	}
	for i, given := range fields {
		place := i + len(cronFields) - len(fields)
		alone := slices.Repeat([]string{"*"}, len(cronFields))
		alone[place] = given
		if _, err := cronParser.Parse(strings.Join(alone, " ")); err == nil && !strings.Contains(given, "*-") {
			continue
		}
		if year, _ := strconv.Atoi(given); i == 5 && year >= 1970 {
			return "a schedule names no year; remove the last field"
		}
		return fmt.Sprintf(`its %s is %.40q; give %s, "*", or a list, a range or a smaller step of them, as in "1,3", "1-5" and "*/2"`,
			cronFields[place].name, given, cronFields[place].values)
	}
	return ""
}

var cronWords = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

func wordFault(words []string) string {
	if words[0] == "@every" {
		if d, err := time.ParseDuration(strings.Join(words[1:], "")); err != nil || len(words) != 2 || d < time.Second || d%time.Second != 0 {
			return `@every takes whole seconds, minutes or hours, as in "@every 90m" or "@every 48h"`
		}
	} else if len(words) > 1 || !slices.Contains(cronWords, words[0]) {
		return "the words are " + strings.Join(cronWords, ", ") + " and @every"
	}
	return ""
}
