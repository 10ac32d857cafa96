package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// xargsTrial is the limit for a job: the same processes on every core, with no record, account or cgroup.
func xargsTrial(ctx context.Context, b *bench) error {
	return b.sample(jobTime, limitOf("xargs"), func() (float64, error) {
		xargs := exec.CommandContext(ctx, "xargs", "-n", "1", "-P", fmt.Sprint(2*runtime.NumCPU()), "/bin/true")
		xargs.Stdin = strings.NewReader(strings.Repeat("x\n", b.size(shortRuns)))
		began := time.Now()
		err := xargs.Run() // it fails if any run does
		return millisecondsSince(began), err
	})
}
