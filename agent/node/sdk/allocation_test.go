package sdk

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// allocate returns the request as the state machine would read it, and the answer to the caller.
func allocate(t *testing.T, body string) (request, answer string) {
	w := httptest.NewRecorder()
	AllocationHandler(func(_ *http.Request, r wire.ClaimRequest) (*structs.GameServer, error) {
		var read structs.GameRequest
		stored, err := structs.Stored.Marshal(r.GameRequest)
		must(t, err)
		must(t, structs.Stored.Unmarshal(stored, &read))
		text, err := json.Marshal(read)
		request = string(text)
		return testGame("loaded"), err
	}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/gameserverallocation", strings.NewReader(body)))
	return request, fmt.Sprint(w.Code, " ", w.Body)
}

func TestAllocationRequests(t *testing.T) {
	for body, want := range map[string]string{
		`{"namespace":"default"}`: `{"Selectors":[{}]}`,
		`{"preferredGameServerSelectors":[{"matchLabels":{"a":"b"}}],"requiredGameServerSelector":{"matchLabels":{"agones.dev/fleet":"arena"}}}`: `{"Selectors":[{"Labels":{"a":"b"}},{"Fleet":"arena"}]}`,
		`{"gameServerSelectors":[{"gameServerState":"ALLOCATED"}],"requiredGameServerSelector":{}}`:                                              `{"Selectors":[{"Allocated":true}]}`,

		`{"gameServerSelectors":[{"counters":{"c":{"minCount":1,"maxCount":2,"minAvailable":3,"maxAvailable":4}}}]}`:            `"c":{"Count":{"Min":1,"Max":2},"Available":{"Min":3,"Max":4}}`,
		`{"gameServerSelectors":[{"players":{"minAvailable":2},"lists":{"players":{"containsValue":"ann","maxAvailable":5}}}]}`: `"players":{"Contains":"ann","Available":{"Min":2,"Max":5}}`,

		`{"scheduling":"Distributed","priorities":[{"type":"List","key":"l","order":"Descending"}]}`: `"Distributed":true,"Priorities":[{"Name":"l","List":true,"Descending":true}]`,
		`{"metaPatch":{"annotations":{"new":"2"}},"metadata":{}}`:                                    `"Patch":{"Annotations":{"new":"2"}}`,
		`{"counters":{"a":{"action":"Decrement","amount":2},"b":{"capacity":0}}}`:                    `"Counters":{"a":{"Add":-2},"b":{"Capacity":0}}`,
		`{"lists":{"l":{"addValues":["a","b"],"deleteValues":["b"],"capacity":4}}}`:                  `"Lists":{"l":{"Remove":["b"],"Capacity":4,"Add":["a"]}}`,
	} {
		request, answer := allocate(t, body)
		expectIn(t, request, want)
		expectIn(t, answer, "200 ")
	}
}

func TestAllocationRefusals(t *testing.T) {
	for body, want := range map[string]string{
		`{"metaPatch":{"labels":{"old":"1"}},"metadata":{"labels":{"new":"2"}}}`:              `give one`,
		`{"gameServerSelectors":[{}],"requiredGameServerSelector":{"matchLabels":{"a":"b"}}}`: `put them all in it`,
		`{"gameServerSelectors":[{"gameServerState":"Allocated"}]}`:                           `\"Allocated\"`,
		`{"gameServerSelector":[{}]}`:                                                         `unknown field`,
		`{"namespace":"games"}`:                                                               `namespace \"games\" is not served`,
		`{"counters":{"c":{"action":"Add","amount":1}}}`:                                      `\"Increment\" or \"Decrement\"`,
		`{"counters":{"c":{"action":"Increment"}}}`:                                           `with an amount`,
		`{"counters":{"c":{"action":"Increment","amount":"-1"}}}`:                             `0 or more`,
		`{"lists":{"l":{"capacity":1001}}}`:                                                   `outside 0 to 1000`,
	} {
		_, answer := allocate(t, body)
		expectIn(t, answer, `400 {"code":3,`)
		expectIn(t, answer, want)
	}
}

func TestAllocationResponse(t *testing.T) {
	_, answer := allocate(t, `{}`)
	expect(t, answer, `200 {"gameServerName":"g1","ports":[{"name":"game","port":7000},{"name":"voice","port":7001}],"address":"192.0.2.1",`+
		`"nodeName":"n1","source":"local","metadata":{"labels":{"agones.dev/fleet":"arena"},"annotations":{}},"addresses":[`+
		`{"type":"InternalIP","address":"10.0.0.1"},{"type":"Hostname","address":"n1"},{"type":"ExternalIP","address":"192.0.2.1"}],`+
		`"counters":{"rooms":{"count":"1","capacity":"3"}},"lists":{"maps":{"values":["dust"],"capacity":"2"}}}`)
}
