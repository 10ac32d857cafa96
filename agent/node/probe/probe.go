// Package probe tries a service once and says how it is.
//
// A probe keeps nothing between tries, connections included. When to try, and what
// a run of results means, is for the caller to decide.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// Probe is one way to try a service.
type Probe interface {
	// Try returns by the time ctx ends.
	Try(ctx context.Context) Result
}

// Result is the outcome of one try.
type Result struct {
	Status structs.Health
	// Summary is one line, which stays the same while the service does. A script that ends by itself has none.
	Summary string
	// Detail is the start of what the service said. It may differ at each try.
	Detail string
}

// Output returns the summary and the detail as one text.
func (r Result) Output() string {
	if r.Summary == "" || r.Detail == "" {
		return r.Summary + r.Detail
	}
	return structs.TrimOutput(r.Summary + " Output: " + r.Detail)
}

// Run tries p, and fails it if it takes longer than timeout.
func Run(ctx context.Context, p Probe, timeout time.Duration) Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.Try(ctx)
}

func newResult(status structs.Health, action, outcome string) Result {
	return Result{Status: status, Summary: structs.TrimOutput(fmt.Sprintf("%s: %s", action, outcome))}
}

// failure leaves out the addresses in err, since the local port differs at each try.
func failure(action string, err error) Result {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return newResult(structs.Critical, action, "no answer within the timeout")
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if wrapper, ok := errors.AsType[*net.OpError](err); ok {
		err = wrapper.Err
	}
	return newResult(structs.Critical, action, err.Error())
}
