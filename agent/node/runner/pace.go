package runner

import "time"

// What one container's reports may write to the log.
const (
	paceBytesPerSecond = 16 << 10
	paceBurst          = 16 * time.Second
	// leastReportBytes stands for what a report costs the servers, however small it is.
	leastReportBytes = 512
	// awaitedCredit pays for the reports that follow from a claim, so that a game may be claimed as fast as it can play.
	awaitedCredit = 500 * time.Millisecond
)

// pace is a token bucket, kept as the time at which it is full again. It may go into debt, so no report is too large for it.
type pace struct{ fullAt time.Time }

// next returns when the next report may go.
func (p *pace) next() time.Time { return p.fullAt.Add(-paceBurst) }

func (p *pace) charge(now time.Time, bytes int, awaited bool) {
	if p.fullAt.Before(now) {
		p.fullAt = now
	}
	if awaited {
		p.fullAt = p.fullAt.Add(-awaitedCredit)
	} else {
		p.fullAt = p.fullAt.Add(time.Duration(max(bytes, leastReportBytes)) * time.Second / paceBytesPerSecond)
	}
}
