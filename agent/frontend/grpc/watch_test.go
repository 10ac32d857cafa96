package grpcapi

import (
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestWatch(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	watch := must(client.Watch(ctx, &musterv1.ServiceRequest{Service: "web", Passing: true}))(t)
	expectNodes(t, must(watch.Recv())(t))

	must(client.Register(ctx, instance("a", "web", "passing")))(t)
	seen := must(watch.Recv())(t)
	expectNodes(t, seen, "a")
	resumed := must(client.Watch(ctx, &musterv1.ServiceRequest{Service: "web", Options: &musterv1.ReadOptions{Index: seen.Index}}))(t)

	must(client.Register(ctx, instance("a", "web", "passing")))(t)
	must(client.Register(ctx, instance("b", "db", "passing")))(t)
	must(client.Register(ctx, instance("b", "web", "passing")))(t)
	expectNodes(t, must(watch.Recv())(t), "a", "b")
	expectNodes(t, must(resumed.Recv())(t), "a", "b")

	must(client.Register(ctx, instance("a", "web", "critical")))(t)
	expectNodes(t, must(watch.Recv())(t), "b")
	must(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "b"}))(t)
	expectNodes(t, must(watch.Recv())(t))
}

// The second cluster's indexes are lower than the first's, as when a -dev server restarts.
func TestWatchOutlivesItsServers(t *testing.T) {
	t.Parallel()
	first, second := servertest.Start(t), servertest.Start(t)
	add := func(cluster *servertest.Server, node string) {
		cluster.Register(t, wire.Registration{Node: structs.Node{Node: node, Address: "192.0.2.1"}, Service: &structs.NodeService{Service: "web"}})
	}
	add(first, "a")
	add(first, "b")
	add(second, "c")
	var servers atomic.Pointer[[]string]
	servers.Store(&[]string{first.Address})
	upstream := rpc.NewClient(func() []string { return *servers.Load() })
	t.Cleanup(upstream.Close)
	conn, _ := connect(t, New(Config{Room: cache.NewRoom(), Client: upstream, Logger: servertest.Logger(t)}))
	client, req := musterv1.NewCatalogClient(conn), &musterv1.ServiceRequest{Service: "web"}

	watch := must(client.Watch(t.Context(), req))(t)
	expectNodes(t, must(watch.Recv())(t), "a", "b")
	first.Stop()
	// By the time a new watch is refused, the old one has been told the same.
	if _, err := must(client.Watch(t.Context(), req))(t).Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("a watch that never had an answer ended with %v, want Unavailable", err)
	}
	servers.Store(&[]string{second.Address})
	expectNodes(t, must(watch.Recv())(t), "c")
	add(second, "d")
	expectNodes(t, must(watch.Recv())(t), "c", "d")
}
