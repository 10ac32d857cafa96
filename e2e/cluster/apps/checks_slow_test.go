//go:build slow

package apps

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// pickyServer serves gRPC's health service and HTTPS, the latter only to callers that send a header.
var pickyServer = DeclareStandIn("picky", func([]string) error {
	listen := func(port string) net.Listener {
		listener, err := net.Listen("tcp", os.Getenv("MUSTER_HOSTPORT_"+port))
		if err != nil {
			panic(err)
		}
		return listener
	}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "open" || r.Host != "shop.example.com" || r.TLS.ServerName != r.Host {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	web.Listener = listen("WEB")
	web.StartTLS()
	server, status := grpc.NewServer(), health.NewServer()
	status.SetServingStatus("shop", grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, status)
	return server.Serve(listen("RPC"))
})

// lateListener binds its UDP port once the file "go" is in its home.
var lateListener = DeclareStandIn("late", func([]string) error {
	for _, err := os.Stat("go"); err != nil; _, err = os.Stat("go") {
		time.Sleep(20 * time.Millisecond)
	}
	conn, err := net.ListenPacket("udp", os.Getenv("MUSTER_HOSTPORT_GAME"))
	if err == nil {
		_, _, err = conn.ReadFrom(make([]byte, 1)) // a probe that sent anything would end it
	}
	return err
})

func TestChecksByGRPCAndHTTPSAndEveryPortInTheCatalog(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	fleet := func(name, key, service string) string {
		return WriteWorkload(t, `fleet %q {
			command      = %s
			service_port = "web"
			port "web" {}
			port "rpc" {}
			check "web" {
				port    = "web"
				http    = "/"
				tls     = true
				headers = { X-Key = %q, Host = "shop.example.com" }
			}
			check "rpc" {
				port         = "rpc"
				grpc         = true
				grpc_service = %q
			}
		}`, name, pickyServer.HCL(), key, service)
	}
	a.Muster("apply", "-detach", fleet("keyless", "shut", "shop"))
	a.Muster("apply", "-detach", fleet("unknown", "open", "other"))
	a.Muster("apply", fleet("shop", "open", "shop"))
	awaitWhy(t, a, "keyless", "check web", "403")
	awaitWhy(t, a, "unknown", "check rpc", "NotFound")

	c := a.AwaitReady("shop", 1)[0]
	for name, port := range map[string]string{"shop": "web", "rpc.shop": "rpc", "_shop._rpc": "rpc"} {
		Must(t, Equal(ResolveSRV(t, a, "udp", name+".service.consul."), []string{net.JoinHostPort(c.Address, strconv.Itoa(c.Ports[port]))}))
	}
	a.AwaitBody("/v1/health/service/shop", fmt.Sprintf(`{"Name":"rpc","Port":%d,"Default":false}`, c.Ports["rpc"]))
}

func TestAUDPGameIsNotClaimedBeforeItListens(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, "fleet \"game\" {\ncommand = %s\nport \"game\" { protocol = \"udp\" }\n}", lateListener.HCL()))
	awaitWhy(t, a, "game", "check listening", "nothing listens")
	_, err := a.API().Claim(t.Context(), "game", api.ClaimRequest{})
	Must(t, Equal(api.CodeOf(err), api.NoneFree))
	a.Muster("exec", "game", "--", "touch", "go")
	c := a.AwaitReady("game", 1)[0]
	Must(t, Equal(a.Claim("game", api.ClaimRequest{}).ID, c.ID))
}

func TestRestartAfterReplacesAHungContainerButNotASlowStarter(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	fleet := func(name, start, more string) string {
		return WriteWorkload(t, `fleet %q {
			%s
			check "up" {
				%s
				interval = "200ms"
				timeout  = "1s"
				%s
			}
		}`, name, shell(start+idle), shell("[ ! -e hang ] || sleep 600; test -e up"), more)
	}
	a.Muster("apply", "-detach", fleet("slow", "true", `restart_after = "200ms"`))
	a.Muster("apply", "-detach", fleet("never", "true", "restart_after = \"200ms\"\nstart_period = \"1s\""))
	a.Muster("apply", fleet("plain", "touch up", ""))
	a.Muster("apply", fleet("watched", "touch up", `restart_after = "1s"`))
	hung := a.AwaitReady("watched", 1)[0]
	a.Claim("watched", api.ClaimRequest{})

	// Its commands need the template, which a new run of the agent must be sent again.
	a.Restart()
	for _, name := range []string{"plain", "watched"} {
		Eventually(t, "a hang", func() error { return Equal(a.Try("exec", name, "--", "touch", "hang").Code, 0) })
	}
	awaitWhy(t, a, "plain", "no answer within the timeout", "restart_after")
	Must(t, Equal(a.AwaitContainer(hung.ID, "replaced", IsEnded).Phase, api.PhaseFailed))
	a.AwaitReady("watched", 1)
	awaitWhy(t, a, "watched", "its check up failed for its restart_after of 1s")
	awaitWhy(t, a, "never", "its check up failed")
	Must(t, Equal(a.Phases("slow"), map[api.Phase]int{api.PhaseRunning: 1}))
}
