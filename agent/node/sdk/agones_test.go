package sdk

import (
	"bufio"
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/muster-cluster/muster/rpc/agonesbeta"
	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/structs"
)

const agonesGRPC, agonesHTTP = "AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"

func TestAgonesByGRPC(t *testing.T) {
	f := serve(t, testGame(structs.ConditionReady), Options{})
	client, ctx, empty := agonessdk.NewSDKClient(f.dial(agonesGRPC)), t.Context(), &agonessdk.Empty{}
	stream, err := client.WatchGameServer(ctx, empty)
	must(t, err)
	next := func(_ *agonessdk.Empty, err error) *agonessdk.GameServer {
		t.Helper()
		must(t, err)
		g, err := stream.Recv()
		must(t, err)
		return g
	}
	expect(t, next(nil, nil).Status.State, "Scheduled")
	expect(t, next(client.Ready(ctx, empty)).Status.State, "Ready")
	expect(t, next(client.Reserve(ctx, &agonessdk.Duration{})).Status.State, "Reserved")
	once, twice := next(client.Allocate(ctx, empty)), next(client.Allocate(ctx, empty))
	expect(t, twice.Status.State, "Allocated")
	expect(t, once.ObjectMeta.Annotations[lastAllocatedAnnotation] != twice.ObjectMeta.Annotations[lastAllocatedAnnotation], true)
	expect(t, next(client.SetLabel(ctx, &agonessdk.KeyValue{Key: "map", Value: "dust"})).ObjectMeta.Labels["agones.dev/sdk-map"], "dust")
	expect(t, next(client.SetAnnotation(ctx, &agonessdk.KeyValue{Key: "k", Value: "a b"})).ObjectMeta.Annotations["agones.dev/sdk-k"], "a b")
	_, err = client.Reserve(ctx, &agonessdk.Duration{Seconds: math.MaxInt64})
	expect(t, status.Code(err), codes.InvalidArgument)

	health, err := client.Health(ctx)
	must(t, err)
	must(t, health.Send(empty))
	must(t, health.Send(empty))
	_, err = health.CloseAndRecv()
	must(t, err)
	expect(t, len(f.heartbeats), 2)
	expect(t, next(client.Shutdown(ctx, empty)).Status.State, "Shutdown")
}

func TestRacingIncrementsStopAtTheCapacity(t *testing.T) {
	client := agonesbeta.NewSDKClient(serve(t, testGame("loaded"), Options{}).dial(agonesGRPC))
	var (
		calls sync.WaitGroup
		taken atomic.Int64
	)
	for range 40 {
		calls.Go(func() {
			in := &agonesbeta.UpdateCounterRequest{CounterUpdateRequest: &agonesbeta.CounterUpdateRequest{Name: "rooms", CountDiff: 1}}
			if _, err := client.UpdateCounter(t.Context(), in); err == nil {
				taken.Add(1)
			} else {
				expect(t, status.Code(err), codes.FailedPrecondition)
			}
		})
	}
	calls.Wait()
	expect(t, taken.Load(), 2)
}

func TestMalformedUpdatesAreRefused(t *testing.T) {
	client := agonesbeta.NewSDKClient(serve(t, testGame("loaded"), Options{}).dial(agonesGRPC))
	_, err := client.UpdateCounter(t.Context(), &agonesbeta.UpdateCounterRequest{})
	expect(t, status.Code(err), codes.InvalidArgument)
	list := &agonesbeta.List{Name: "maps"}
	for _, in := range []*agonesbeta.UpdateListRequest{{}, {List: list}, {List: list, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"size"}}}} {
		_, err := client.UpdateList(t.Context(), in)
		expect(t, status.Code(err), codes.InvalidArgument)
	}
}

func TestAgonesByHTTP(t *testing.T) {
	g := testGame(structs.ConditionReady)
	g.Heartbeat = structs.Heartbeat{InitialDelay: structs.Hour, Period: 5 * structs.Second, Failures: 3}
	f := serve(t, g, Options{})
	const first = `{"object_meta":{"name":"g1","namespace":"default","uid":"g1","resource_version":"0","generation":"3",` +
		`"creation_timestamp":"100","deletion_timestamp":"0","annotations":{},"labels":{"agones.dev/fleet":"arena"}},` +
		`"spec":{"health":{"disabled":false,"period_seconds":5,"failure_threshold":3,"initial_delay_seconds":3600}},` +
		`"status":{"state":"Scheduled","address":"192.0.2.1","ports":[{"name":"game","port":7000},{"name":"voice","port":7001}],"players":null,` +
		`"counters":{"rooms":{"count":"1","capacity":"3"}},"lists":{"maps":{"capacity":"2","values":["dust"]}},"addresses":[` +
		`{"type":"InternalIP","address":"10.0.0.1"},{"type":"Hostname","address":"n1"},{"type":"ExternalIP","address":"192.0.2.1"}]}}`
	expect(t, f.watchLines(agonesHTTP)(), `{"result":`+first+"}\n")
	f.script(agonesHTTP, [][2]string{
		{`GET /gameserver`, `200 ` + first},
		{`POST /health {}`, `200 {}`},
		{`POST /ready {}`, `200 {}`}, {`GET /gameserver`, `"state":"Ready"`},
		{`POST /reserve {"seconds":"3600"}`, `200 {}`}, {`GET /gameserver`, `"state":"Reserved"`},
		{`POST /allocate`, `200 {}`}, {`GET /gameserver`, `"muster/claim":"allocated"`},
		{`PUT /metadata/label {"key":"map","value":"dust"}`, `200 {}`}, {`GET /gameserver`, `"agones.dev/sdk-map":"dust"`},
		{`PUT /metadata/label {"key":"map","value":"a b"}`, `400 {"code":3,`},
		{`PUT /metadata/annotation {"key":"k","value":"a b"}`, `200 {}`}, {`GET /gameserver`, `"agones.dev/sdk-k":"a b"`},
		{`PUT /metadata/annotation {"key":"a b","value":"v"}`, `400 {"code":3,`},

		{`GET /v1beta1/counters/rooms`, `200 {"name":"rooms","count":"1","capacity":"3"}`},
		{`PATCH /v1beta1/counters/rooms {"countDiff":2}`, `"count":"3","capacity":"3"`},
		{`PATCH /v1beta1/counters/rooms {"countDiff":"1"}`, `400 {"code":9,`},
		{`PATCH /v1beta1/counters/rooms {"count":"0","capacity":"9"}`, `"count":"0","capacity":"9"`},
		{`GET /v1beta1/counters/room`, `Did you mean \"rooms\"?`},
		{`POST /v1beta1/lists/maps:addValue {"value":"sand"}`, `200 {"name":"maps","capacity":"2","values":["dust","sand"]}`},
		{`POST /v1beta1/lists/maps:addValue {"value":"sand"}`, `already`},
		{`POST /v1beta1/lists/maps:addValue {"value":"snow"}`, `no room`},
		{`POST /v1beta1/lists/maps:removeValue {"value":"dust"}`, `"values":["sand"]`},
		{`POST /v1beta1/lists/maps:removeValue {"value":"dust"}`, `404 {"code":5,`},
		{`PATCH /v1beta1/lists/maps {"capacity":"3"}`, `"capacity":"3","values":["sand"]`},
		{`PATCH /v1beta1/lists/maps {"values":["a","b"]}`, `"capacity":"3","values":["a","b"]`},
		{`PATCH /v1beta1/lists/maps?update_mask=capacity {"capacity":1,"values":[]}`, `"capacity":"1","values":["a"]`},
		{`PATCH /v1beta1/lists/maps {}`, `400 {"code":3,`},
		{`GET /v1beta1/lists/maps`, `"capacity":"1","values":["a"]`},

		{`POST /alpha/player/connect {"playerID":"ann"}`, `no room`},
		{`PUT /alpha/player/capacity {"count":"2"}`, `200 {}`}, {`GET /alpha/player/capacity`, `{"count":"2"}`},
		{`POST /alpha/player/connect {"playerID":"ann"}`, `{"bool":true}`}, {`POST /alpha/player/connect {"playerID":"ann"}`, `{"bool":false}`},
		{`GET /alpha/player/count`, `{"count":"1"}`}, {`GET /alpha/player/connected`, `{"list":["ann"]}`},
		{`GET /alpha/player/connected/ann`, `{"bool":true}`}, {`GET /gameserver`, `"players":{"count":"1","capacity":"2","ids":["ann"]}`},
		{`POST /alpha/player/disconnect {"playerID":"ann"}`, `{"bool":true}`}, {`POST /alpha/player/disconnect {"playerID":"ann"}`, `{"bool":false}`},

		{`POST /shutdown {}`, `200 {}`}, {`POST /ready {}`, `200 {}`}, {`GET /gameserver`, `"state":"Shutdown"`},
	})
	expect(t, len(f.heartbeats), 1)
}

func TestAgonesWatchByWebSocket(t *testing.T) {
	f := serve(t, testGame(structs.ConditionReady), Options{})
	ws, err := websocket.Dial("ws://"+f.address(agonesHTTP)+"/watch/gameserver", "", "http://127.0.0.1")
	must(t, err)
	defer ws.Close()
	next := func() (message string) {
		must(t, websocket.Message.Receive(ws, &message))
		return message
	}
	expect(t, next(), `{"result":`+f.call(agonesHTTP, "GET /gameserver", nil)[len("200 "):]+`}`)
	f.drain()
	expectIn(t, next(), `"muster/draining":"scaled down"`)
	f.endpoint.Close()
	expect(t, websocket.Message.Receive(ws, new(string)) != nil, true)
}

func TestAWebSocketKeyMayBeMadeUp(t *testing.T) {
	conn, err := net.Dial("tcp", serve(t, testGame("loaded"), Options{}).address(agonesHTTP))
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /watch/gameserver HTTP/1.1\r\nHost: 127.0.0.1\r\nOrigin: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n",
		"Sec-WebSocket-Key: 0123456789-abcdefghi_A\r\nSec-WebSocket-Version: 13\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	expect(t, response.StatusCode, http.StatusSwitchingProtocols)
}
