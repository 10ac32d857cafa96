package content

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/muster-cluster/muster/internal/download"
)

// Progress is how far one container's downloads are. Several goroutines may use it.
type Progress struct {
	mu          sync.Mutex
	what        string
	done, total int64
	setback     error
}

// Begin starts the count for one image or artifact.
func (p *Progress) Begin(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.what, p.done, p.total, p.setback = what, 0, 0, nil
}

// Add counts bytes that have arrived, and bytes that are expected. A download that starts over takes its own back.
func (p *Progress) Add(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = p.done+done, p.total+total
}

// Retry makes a download's tries, and shows why while it takes more than one.
func (p *Progress) Retry(ctx context.Context, try func() error) error {
	var last error
	err := download.Retry(ctx, download.Tries, func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.setback, last = err, err
	}, try)
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.setback, last) {
		p.setback = nil
	}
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
	if p.setback != nil {
		text += fmt.Sprintf("; trying again, since %.*s", maxSetbackRunes, p.setback)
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
