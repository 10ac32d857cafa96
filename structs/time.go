package structs

import (
	"encoding/json"
	"fmt"
	"time"
)

// Time is an instant in Unix nanoseconds; zero means never. In JSON it is RFC 3339.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Std converts t to the standard type.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)).UTC() }

// Add returns t+d.
func (t Time) Add(d Duration) Time { return t + Time(d) }

// Sub returns t-earlier.
func (t Time) Sub(earlier Time) Duration { return Duration(t - earlier) }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Std().MarshalJSON()
}

// UnmarshalJSON implements json.Unmarshaler. Null and the standard zero time both mean never.
func (t *Time) UnmarshalJSON(data []byte) error {
	var std time.Time
	if err := std.UnmarshalJSON(data); err != nil {
		return err
	}
	if *t = 0; std.IsZero() {
		return nil
	}
	if *t = TimeOf(std); *t <= 0 || !t.Std().Equal(std) {
		return fmt.Errorf("%s is outside the years 1970 to 2261", data)
	}
	return nil
}

// Duration is a span in nanoseconds. In JSON it is a string such as "30s".
type Duration int64

// Common durations.
const (
	Millisecond = Duration(time.Millisecond)
	Second      = Duration(time.Second)
	Minute      = Duration(time.Minute)
	Hour        = Duration(time.Hour)
)

// ParseDuration reads a duration such as "1m30s".
func ParseDuration(s string) (Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a duration; write a number and a unit, such as "500ms", "30s", "5m" or "48h", in lower case and with no space`, s)
	}
	return Duration(d), nil
}

// Std converts d to the standard type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON also takes nanoseconds as a number, as Consul's clients send them.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var s string
	if json.Unmarshal(data, &s) != nil {
		return json.Unmarshal(data, (*int64)(d))
	}
	if s == "" {
		*d = 0
		return nil
	}
	var err error
	*d, err = ParseDuration(s)
	return err
}

// Now reads the clock. The state machine may not.
func Now() Time { return TimeOf(time.Now()) }
