package structs

import "cmp"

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
