package structs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Percent counts hundredths of a percent. In JSON it is a string such as "12.5%".
type Percent int

// Whole is 100%.
const Whole Percent = 10_000

// ParsePercent reads a percentage from "0%" to "100%".
func ParsePercent(s string) (Percent, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(s), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || !hasSign || math.IsNaN(n):
		return 0, fmt.Errorf(`%q is not a percentage, such as "30%%"`, s)
	case n < 0 || n > 100:
		return 0, fmt.Errorf("%s is outside 0%% to 100%%", s)
	case math.Abs(n*100-math.Round(n*100)) > 1e-6:
		return 0, fmt.Errorf("%s is finer than 0.01%%; round it to two decimals", s)
	}
	return Percent(math.Round(n * 100)), nil
}

func (p Percent) String() string { return strconv.FormatFloat(float64(p)/100, 'f', -1, 64) + "%" }

// MarshalJSON implements json.Marshaler.
func (p Percent) MarshalJSON() ([]byte, error) { return json.Marshal(p.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Percent) UnmarshalJSON(data []byte) (err error) {
	*p, err = ParsePercent(strings.Trim(string(data), `"`))
	return err
}

func (p Percent) valid() bool { return p >= 0 && p <= Whole }

// of rounds down, and cannot overflow.
func (p Percent) of(n int64) int64 {
	return n/int64(Whole)*int64(p) + n%int64(Whole)*int64(p)/int64(Whole)
}

// Share is a percentage of each resource, such as "12.5%".
type Share struct {
	CPU    Percent `codec:"cpu"`
	Memory Percent `codec:"memory"`
}

// Evenly returns the same percentage of each resource.
func Evenly(p Percent) Share { return Share{CPU: p, Memory: p} }

// Of returns that share of r.
func (s Share) Of(r Resources) Resources {
	return Resources{CPU: MilliCPU(s.CPU.of(int64(r.CPU))), Memory: Bytes(s.Memory.of(int64(r.Memory)))}
}

// UnmarshalJSON also takes one percentage for both resources.
func (s *Share) UnmarshalJSON(data []byte) error {
	type fields Share
	if data[0] != '"' {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		return decoder.Decode((*fields)(s))
	}
	err := s.CPU.UnmarshalJSON(data)
	s.Memory = s.CPU
	return err
}

func (s Share) String() string {
	if s.CPU == s.Memory {
		return s.CPU.String()
	}
	return fmt.Sprintf("%s of cpu and %s of memory", s.CPU, s.Memory)
}
