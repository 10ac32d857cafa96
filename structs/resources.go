package structs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Resources is an amount of CPU and memory.
type Resources struct {
	CPU    MilliCPU `codec:"cpu" json:"MilliCPU"`
	Memory Bytes    `codec:"memory" json:"MemoryBytes"`
}

// Plus returns r+other.
func (r Resources) Plus(other Resources) Resources {
	return Resources{CPU: r.CPU + other.CPU, Memory: r.Memory + other.Memory}
}

// Minus returns r-other.
func (r Resources) Minus(other Resources) Resources {
	return Resources{CPU: r.CPU - other.CPU, Memory: r.Memory - other.Memory}
}

// Within reports whether r is no more than limit in either resource.
func (r Resources) Within(limit Resources) bool {
	return r.CPU <= limit.CPU && r.Memory <= limit.Memory
}

// DominantShare returns the larger of the shares that r is of whole. A resource of which whole has none is left out.
func (r Resources) DominantShare(whole Resources) (share float64) {
	if whole.CPU > 0 {
		share = float64(r.CPU) / float64(whole.CPU)
	}
	if whole.Memory > 0 {
		share = max(share, float64(r.Memory)/float64(whole.Memory))
	}
	return share
}

func (r Resources) String() string { return fmt.Sprintf("%s cpu and %s", r.CPU, r.Memory) }

// MilliCPU counts thousandths of a core.
type MilliCPU int64

// Core is one whole core.
const Core MilliCPU = 1000

// The largest amounts accepted anywhere, far from where sums would overflow.
const (
	MaxCPU    = 1_000_000 * Core
	MaxMemory = Bytes(1) << 50
)

// ParseCPU reads a number of cores, such as "0.25", or of thousandths as in Kubernetes, such as "250m".
func ParseCPU(s string) (MilliCPU, error) {
	number, inMillis := strings.CutSuffix(strings.TrimSpace(s), "m")
	millis, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !inMillis {
		millis *= float64(Core)
	}
	switch {
	case err != nil || math.IsNaN(millis):
		return 0, fmt.Errorf(`%q is not a number of cores, such as 0.5, 2 or "500m"`, s)
	case millis < 1 || millis > float64(MaxCPU):
		return 0, fmt.Errorf("%s cores is outside 0.001 to %s", s, MaxCPU)
	case math.Abs(millis-math.Round(millis)) > 1e-6:
		return 0, fmt.Errorf("%s cores is finer than a thousandth of a core; round it to three decimals", s)
	}
	return MilliCPU(math.Round(millis)), nil
}

// Cores returns the amount in cores.
func (c MilliCPU) Cores() float64 { return float64(c) / float64(Core) }

func (c MilliCPU) String() string { return strconv.FormatFloat(float64(c)/float64(Core), 'f', -1, 64) }

// Bytes is an amount of memory.
type Bytes int64

// MiB is a mebibyte.
const MiB Bytes = 1 << 20

// oneLetterUnit matches a size such as "512m".
var oneLetterUnit = regexp.MustCompile(`(?i)^([\d.]+)\s*([kmgtpe])$`)

// ParseBytes reads a size such as "64MiB" or "1.5 GB". It refuses what other programs read in two
// ways: a bare number, a unit of one letter, and a comma, which may mark decimals or thousands.
func ParseBytes(s string) (Bytes, error) {
	text := strings.TrimSpace(s)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf(`%s has no unit; write it as "%sMiB" or with another unit`, text, text)
	}
	if parts := oneLetterUnit.FindStringSubmatch(text); parts != nil {
		return 0, fmt.Errorf(`%q is ambiguous; write "%s%siB" for powers of 1024, as Docker reads it, or "%[2]s%[3]sB" for powers of 1000`,
			s, parts[1], strings.ToUpper(parts[2]))
	}
	n, err := humanize.ParseBytes(text)
	switch {
	case err != nil || strings.Contains(text, ","):
		return 0, fmt.Errorf(`%q is not a size, such as "64MiB" or "1.5GB"`, s)
	case n < uint64(MiB) || n > uint64(MaxMemory):
		return 0, fmt.Errorf("%q is outside %s to %s", s, MiB, MaxMemory)
	}
	return Bytes(n), nil
}

func (b Bytes) String() string {
	return strings.Replace(humanize.IBytes(uint64(max(b, 0))), ".0 ", " ", 1)
}

// PortRange is the ports from First to Last, both included.
type PortRange struct {
	First int `codec:"first"`
	Last  int `codec:"last"`
}

// ParsePortRange reads a range such as "22000-31999".
func ParsePortRange(s string) (PortRange, error) {
	first, last, _ := strings.Cut(s, "-")
	var r PortRange
	r.First, _ = strconv.Atoi(strings.TrimSpace(first)) // a failure leaves 0, which is refused below
	r.Last, _ = strconv.Atoi(strings.TrimSpace(last))
	if !r.Valid() {
		return PortRange{}, fmt.Errorf(`%q is not a range of ports, such as "22000-31999"`, s)
	}
	return r, nil
}

// Valid reports whether the range has at least one port, and only real ones.
func (r PortRange) Valid() bool { return r.First > 0 && r.First <= r.Last && isPortOrZero(r.Last) }

// Size returns the number of ports in the range.
func (r PortRange) Size() int { return r.Last - r.First + 1 }

// Contains reports whether port is in the range.
func (r PortRange) Contains(port int) bool { return port >= r.First && port <= r.Last }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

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
