package structs

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Amount is a number of containers, such as "2", or a share of some count, such as "25%". Empty is unset.
type Amount string

// UnmarshalJSON also takes a bare number.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Amount(data)
	return nil
}

func (a Amount) percent() (p Percent, isShare bool) {
	p, err := ParsePercent(string(a))
	return p, err == nil
}

// Floor returns the amount out of count, rounded down.
func (a Amount) Floor(count int) int {
	if p, isShare := a.percent(); isShare {
		return int(p.of(int64(count)))
	}
	n, _ := strconv.Atoi(string(a)) // unset is 0
	return n
}

// Ceil returns the amount out of count, rounded up.
func (a Amount) Ceil(count int) int {
	if p, isShare := a.percent(); isShare {
		return count - int((Whole - p).of(int64(count)))
	}
	return a.Floor(count)
}

func (a Amount) isZero() bool { return a.Ceil(1) == 0 }

func (a Amount) validate(at Field) error {
	n, err := strconv.Atoi(string(a))
	switch {
	case a == "":
		return nil
	case err == nil:
		return ValidateWhole(at, n, 0, MaxCount)
	case !strings.Contains(string(a), "%"):
		return at.Refuse(`%q is neither a whole number nor a percentage, such as "25%%"`, a)
	}
	if _, err := ParsePercent(string(a)); err != nil {
		return at.Refuse("%v", err)
	}
	return nil
}
