//go:build root

package interop

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// costlyStandIn is WebStandIn, but /work takes 25 ms of CPU, however busy the machine is.
var costlyStandIn = DeclareStandIn("costly", func([]string) error {
	spent := func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // it fails only for an unknown clock
		return time.Duration(now.Nano())
	}
	return ServeHTTPPort(func(w http.ResponseWriter, r *http.Request) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for began := spent(); r.URL.Path == "/work" && spent()-began < 25*time.Millisecond; {
			continue
		}
		fmt.Fprint(w, os.Getenv("MUSTER_CONTAINER_ID"))
	})
})

func TestAWebFleetGrowsUnderLoadAndShrinksAndDropsNoRequest(t *testing.T) {
	a := StartDev(t)
	file := WriteWorkload(t, `fleet "web" {
  command        = %s
  cpu            = 0.2
  tags           = %s
  shutdown_delay = "3s"
  port "http" {}
  check "up" { http = "/" }
  autoscale {
    max          = 10
    cpu          = "50%%"
    interval     = "2s"
    shrink_after = "4s"
  }
}`, costlyStandIn.HCL(), traefikTags)
	a.Muster("apply", file)
	proxy := startTraefik(t, a, traefikWatching)
	proxy.awaitBackends(a.AwaitReady("web", 1))
	awaitMore := proxy.steadyRequests()

	// Ten requests a second take 0.25 cores, which with the steady ones fill three or four containers to the target.
	load, endLoad := context.WithCancel(t.Context())
	var loading sync.WaitGroup
	defer loading.Wait()
	defer endLoad()
	loading.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); load.Err() == nil; <-tick {
			loading.Go(func() {
				if r := Fetch(context.Background(), http.MethodGet, "http://"+proxy.address+"/work", "", http.Header{"Host": {"shop"}}); r.Err != nil {
					t.Errorf("a request was dropped: %v", r.Err)
				}
			})
		}
	})
	await := func(what string, holds func(*api.Application) bool) (app *api.Application) {
		Eventually(t, what, func() (err error) {
			if app, _, err = a.API().Application(t.Context(), "web", api.Query{}); err == nil && !holds(app) {
				err = fmt.Errorf("it has %d of %d, after %v", app.Ready, app.Count, app.Events)
			}
			return err
		})
		return app
	}
	grown := await("it to grow", func(app *api.Application) bool { return app.Count >= 3 && app.Ready == app.Count })
	Must(t, Contains(a.Muster("apply", file), "unchanged"))
	awaitMore(500)
	await("it to stay near its target", func(app *api.Application) bool {
		return app.Count >= 3 && app.Count <= 4 && app.SpecIndex == grown.SpecIndex
	})

	endLoad()
	shrunk := await("it to shrink", func(app *api.Application) bool { return app.Live == 1 })
	awaitMore(100)
	Must(t, Contains(fmt.Sprint(shrunk.Events), "autoscaled from 1 to ", "cpu is at ", "to 1: it has needed no more for 4s"))
	for _, event := range shrunk.Events {
		t.Log(event.Message)
	}
}
