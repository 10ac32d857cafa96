package structs

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// BufferSchedule changes a buffer at times. A size that it leaves out stays as the buffer has it.
type BufferSchedule struct {
	Name string `codec:"name"`
	// Start is a cron expression in TimeZone. The schedule is in force for Duration from each of its times.
	Start    string   `codec:"start,omitempty" json:",omitempty"`
	Duration Duration `codec:"duration,omitempty" json:",omitempty"`
	TimeZone string   `codec:"time_zone,omitempty" json:",omitempty"`
	// From and Until, in RFC 3339, bound when it can be in force.
	From  string `codec:"from,omitempty" json:",omitempty"`
	Until string `codec:"until,omitempty" json:",omitempty"`

	Ready Amount `codec:"ready,omitempty" json:",omitempty"`
	Min   *int   `codec:"min,omitempty" json:",omitempty"`
	Max   int    `codec:"max,omitempty" json:",omitempty"`
}

// At returns the buffer as it stands at a time, the name of the schedule that makes it so, and when that may next change, or 0.
// It depends on the machine's time zones, so no command of the state machine may call it.
func (b *Buffer) At(now Time) (_ *Buffer, schedule string, changesAt Time) {
	for _, s := range b.Schedules {
		inForce, next := s.at(now)
		if changesAt = sooner(changesAt, next); inForce {
			return b.with(s), s.Name, changesAt
		}
	}
	return b, "", changesAt
}

func (b *Buffer) with(s BufferSchedule) *Buffer {
	changed := *b
	changed.Ready, changed.Min, changed.Max = cmp.Or(s.Ready, b.Ready), *cmp.Or(s.Min, &b.Min), cmp.Or(s.Max, b.Max)
	return &changed
}

// sooner takes 0 for never.
func sooner(a, b Time) Time { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (s BufferSchedule) at(now Time) (inForce bool, changesAt Time) {
	from, _ := parseInstant(s.From) // both were checked when it was applied
	until, _ := parseInstant(s.Until)
	switch {
	case now < from:
		return false, from
	case until != 0 && now >= until:
		return false, 0
	case s.Start == "":
		return true, until
	}
	began := Schedule{Cron: s.Start, TimeZone: s.TimeZone}.Next(now.Add(-s.Duration))
	if began == 0 || began > now {
		return false, began
	}
	return true, sooner(began.Add(s.Duration), until)
}

func parseInstant(text string) (t Time, err error) {
	if text != "" {
		err = t.UnmarshalJSON([]byte(strconv.Quote(text)))
	}
	return t, err
}

func (b *Buffer) normalizeSchedules() error {
	if len(b.Schedules) > MaxBufferSchedules {
		return FieldPath{"schedule"}.Refuse("there are %d; the limit is %d", len(b.Schedules), MaxBufferSchedules)
	}
	for i := range b.Schedules {
		s := &b.Schedules[i]
		switch at := (FieldPath{"schedule", s.Name}); {
		case !partName.MatchString(s.Name):
			return at.Refuse("%q cannot name a schedule; %s", s.Name, partNameRule)
		case slices.ContainsFunc(b.Schedules[:i], func(other BufferSchedule) bool { return other.Name == s.Name }):
			return at.Refuse("two schedules have this name; rename one")
		default:
			if err := cmp.Or(s.validateSpan(), s.normalizeStart()); err != nil {
				return at.Wrap(err)
			}
		}
	}
	return nil
}

func (s *BufferSchedule) validateSpan() error {
	const form = `%q is not a time such as "2030-01-02T18:00:00+01:00"`
	from, badFrom := parseInstant(s.From)
	switch until, badUntil := parseInstant(s.Until); {
	case badFrom != nil:
		return FieldPath{"from"}.Refuse(form, s.From)
	case badUntil != nil:
		return FieldPath{"until"}.Refuse(form, s.Until)
	case until != 0 && until <= from:
		return FieldPath{"until"}.Refuse("%s is not after from, which is %s", s.Until, s.From)
	case s.Start+s.From+s.Until == "":
		return FieldPath{"start"}.Refuse(`say when it is in force: by a start such as "0 18 * * *" and a duration, or by from and until`)
	case s.Ready == "" && s.Min == nil && s.Max == 0:
		return FieldPath{"ready"}.Refuse("the schedule would change nothing; give ready, min or max")
	}
	return nil
}

func (s *BufferSchedule) normalizeStart() error {
	if s.Start == "" {
		if s.Duration != 0 || s.TimeZone != "" {
			return FieldPath{"start"}.Refuse("duration and time_zone mean nothing without one")
		}
		return nil
	}
	times := Schedule{Cron: s.Start, TimeZone: s.TimeZone}
	if refusal, refused := errors.AsType[*FieldError](times.normalize()); refused {
		return FieldPath{strings.Replace(refusal.Path[0], "schedule", "start", 1)}.Refuse("%s", refusal.Message)
	}
	if s.Start, s.TimeZone = times.Cron, times.TimeZone; strings.HasPrefix(s.Start, "@every") {
		return FieldPath{"start"}.Refuse(`@every has no fixed times; write them, as in "0 */2 * * *"`)
	}
	return ValidateDuration(FieldPath{"duration"}, s.Duration, Second)
}
