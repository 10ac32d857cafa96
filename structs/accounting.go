package structs

import (
	"cmp"
	"time"
)

// Consumption is what a container has used in all, as its node measured it.
type Consumption struct {
	// Elapsed is how long its program ran.
	Elapsed Duration `codec:"elapsed"`
	CPUTime Duration `codec:"cpu_time"`
	// PeakMemory counts cached files too.
	PeakMemory Bytes `codec:"peak_memory" json:"PeakMemoryBytes"`
}

// Bounds of the accounts.
const (
	AccountedDays = 400
	// MaxAccountsPerDay is where a day's further applications are counted together. At twice that so are its users, and at three times its queues.
	MaxAccountsPerDay = 200
)

// The names that stand for several in the accounts. No application can have one.
const (
	AccountOfOthers = "(others)"
	AccountOfRuns   = "(muster run)"
)

// Day counts those since 1970, in UTC.
type Day int

const dayLength = 24 * Hour

// DayOf returns the day that t is in.
func DayOf(t Time) Day { return Day(Duration(t) / dayLength) }

// ParseDay reads a date such as "2030-01-02".
func ParseDay(text string) (Day, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil || t.Year() < 1970 || t.Year() > 2200 {
		return 0, Errorf(Invalid, "%.40q is not a date, such as 2030-01-02", text)
	}
	return DayOf(TimeOf(t)), nil
}

// Start returns its midnight.
func (d Day) Start() Time { return Time(Duration(d) * dayLength) }

func (d Day) String() string { return d.Start().Std().Format(time.DateOnly) }

// OldestAccounted returns the first day that is kept while d is the last.
func (d Day) OldestAccounted() Day { return d - AccountedDays + 1 }

// ResourceTime is resources times milliseconds: thousandths of a core, mebibytes and GPUs.
type ResourceTime struct {
	CPU    int64 `codec:"cpu,omitempty"`
	Memory int64 `codec:"memory,omitempty"`
	GPU    int64 `codec:"gpu,omitempty"`
}

// Plus returns r+other.
func (r ResourceTime) Plus(other ResourceTime) ResourceTime {
	return ResourceTime{r.CPU + other.CPU, r.Memory + other.Memory, r.GPU + other.GPU}
}

// Account is what one application had of one queue, for one user, on one day.
type Account struct {
	Day         Day    `codec:"day"`
	Queue       string `codec:"queue"`
	User        string `codec:"user,omitempty"`
	Application string `codec:"application"`
	// Ended counts the containers that ended on that day.
	Ended    int          `codec:"ended,omitempty"`
	Reserved ResourceTime `codec:"reserved"`
	Used     ResourceTime `codec:"used"`
	RaftIndex
}

// Accounts divides what a container has had, up to a time, among the days that are kept. What it used is spread evenly over its life.
// app is nil if that is gone.
func (c *Container) Accounts(app *Application, until Time) (accounts []Account) {
	name := c.Application
	if app != nil && app.Transient {
		name = AccountOfRuns
	} else if app != nil {
		name = app.Origin()
	}
	born := min(c.CreatedAt, until)
	from := min(max(born, c.AccountedUntil, DayOf(until).OldestAccounted().Start()), until)
	used := c.used(until)
	for day := DayOf(from); day <= DayOf(until); day++ {
		span, part := min(until, (day+1).Start()).Sub(max(from, day.Start())), 1.0
		if until > born {
			part = float64(span) / float64(until.Sub(born))
		}
		ms, of := int64(span/Millisecond), func(whole int64) int64 { return int64(float64(whole) * part) }
		accounts = append(accounts, Account{
			Day: day, Queue: c.Queue, User: c.User, Application: name,
			Reserved: ResourceTime{CPU: int64(c.Resources.CPU) * ms, Memory: int64(c.Resources.Memory/MiB) * ms, GPU: int64(c.Counted[GPU]) * ms},
			Used:     ResourceTime{CPU: of(used.CPU), Memory: of(used.Memory), GPU: of(used.GPU)},
		})
	}
	return accounts
}

// used has the CPU and memory only once the node has measured them. A GPU counts as used while the program runs.
func (c *Container) used(until Time) ResourceTime {
	measured := cmp.Or(c.Process.Consumed, &Consumption{Elapsed: until.Sub(cmp.Or(c.RunningSince, until))})
	ms := int64(max(min(measured.Elapsed, until.Sub(c.CreatedAt)), 0) / Millisecond)
	return ResourceTime{
		CPU:    int64(max(measured.CPUTime, 0) / (Millisecond / Duration(Core))),
		Memory: int64(float64(min(max(measured.PeakMemory, 0), c.Resources.Memory)) / float64(MiB) * float64(ms)),
		GPU:    int64(c.Counted[GPU]) * ms,
	}
}
