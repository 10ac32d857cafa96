//go:build slow

package catalog

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// holdLock returns a lock command once its child runs, and the child's process ID.
func holdLock(t *testing.T, a *Agent, args ...string) (holder *Process, pid int) {
	t.Helper()
	holder = a.Background(append(append([]string{"lock", "-shell=false"}, args...), stubborn.Argv()...)...)
	Eventually(t, "the lock to be held", func() error {
		_, err := fmt.Sscanln(holder.Output(), &pid)
		return err
	})
	return holder, pid
}

func TestLockCommand(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	quick := echoInput.Argv()
	lockArgs := func(args ...string) []string {
		return append(append([]string{"lock", "-shell=false"}, args...), quick...)
	}

	holder, pid := holdLock(t, a, "-timeout=50ms", "one")
	Must(t, Contains(a.Refuses(lockArgs("-try=200ms", "one")...), "not free"))
	Must(t, Contains(a.Refuses(lockArgs("-n=2", "one")...), "not as a semaphore"))
	Must(t, a.Request(http.MethodDelete, "/v1/kv/one/.lock", "").Err)
	Must(t, cmp.Or(Contains(holder.Wait().Stderr, "by somebody else"), Equal(ProcessRuns(pid), false)))

	first, _ := holdLock(t, a, "-n=2", "-timeout=50ms", "two")
	second, _ := holdLock(t, a, "-n=2", "-timeout=50ms", "two")
	Must(t, Contains(a.Refuses(lockArgs("-n=2", "-try=200ms", "two")...), "not free"))
	first.Terminate()
	piped := a.Command()
	piped.Stdin = "input"
	Must(t, Equal(piped.OK(t, lockArgs("-n=2", "-pass-stdin", "two")...), "input"))
	second.Terminate()
	Must(t, cmp.Or(Equal(a.Get("/v1/session/list").Body, "[]"), Equal(a.Get("/v1/kv/?keys").Body, "[]")))
}
