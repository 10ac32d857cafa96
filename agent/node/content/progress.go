package content

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/muster-cluster/muster/internal/download"
)

// Progress is how far one container's downloads are. Several goroutines may use it.
type Progress struct {
	mu          sync.Mutex
	what        string
	done, total int64
	// setbacks has the last failure of each download that is being tried again.
	setbacks []*error
}

// Begin starts the count for one image or artifact.
func (p *Progress) Begin(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.what, p.done, p.total = what, 0, 0
}

// Add counts bytes that have arrived, and bytes that are expected. A download that starts over takes its own back.
func (p *Progress) Add(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = p.done+done, p.total+total
}

// Retry makes a download's tries, and shows why while it takes more than one.
func (p *Progress) Retry(ctx context.Context, try func() error) error {
	last := new(error)
	err := download.Retry(ctx, download.Tries, func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if *last == nil {
			p.setbacks = append(p.setbacks, last)
		}
		*last = err
	}, try)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setbacks = slices.DeleteFunc(p.setbacks, func(other *error) bool { return other == last })
	return err
}

// maxSetbackRunes keeps a server's words from swelling a report.
const maxSetbackRunes = 300

func (p *Progress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := p.what
	if p.total > 0 {
		text += fmt.Sprintf(": %d%% of %s", min(100*p.done/p.total, 100), humanize.IBytes(uint64(p.total)))
	} else if p.done > 0 {
		text += ": " + humanize.IBytes(uint64(p.done))
	}
	if len(p.setbacks) > 0 {
		text += fmt.Sprintf("; trying again, since %.*s", maxSetbackRunes, *p.setbacks[0])
	}
	return text
}

// Meter counts what is written to it as progress.
type Meter struct {
	*Progress
	Bytes int64
}

func (m *Meter) Write(data []byte) (int, error) {
	m.Bytes += int64(len(data))
	m.Add(int64(len(data)), 0)
	return len(data), nil
}
