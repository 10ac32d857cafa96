package view

import "github.com/muster-cluster/muster/structs"

// UsageReport adds up the accounts of some days.
type UsageReport struct {
	// From and To are dates in UTC, and both count.
	From, To string
	// By names the columns that tell the rows apart. The others are empty.
	By   []string
	Rows []UsageRow
}

// UsageRow is what some containers have had.
type UsageRow struct {
	Day, Queue, User, Application string `json:",omitempty"`
	// Ended counts those that ended on these days.
	Ended int
	// Reserved includes containers that still run. Their CPU and memory are in Used only once they have ended.
	Reserved, Used Hours
}

// Hours are hours of a core, of a gibibyte of memory and of a GPU.
type Hours struct {
	Core, MemoryGiB, GPU float64
}

// Plus adds an amount from the accounts.
func (h Hours) Plus(t structs.ResourceTime) Hours {
	const hour, mebibytes = float64(structs.Hour / structs.Millisecond), 1024
	return Hours{h.Core + float64(t.CPU)/float64(structs.Core)/hour, h.MemoryGiB + float64(t.Memory)/mebibytes/hour, h.GPU + float64(t.GPU)/hour}
}
