package dns

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestConnectNames(t *testing.T) {
	f := start(t)
	f.add(nodeA, web)
	f.add(nodeB, structs.NodeService{Kind: structs.KindConnectProxy, Service: "front", Port: 9, Proxy: &structs.Proxy{DestinationServiceName: "web"}})
	f.add(nodeA, structs.NodeService{Service: "native", Connect: structs.Connect{Native: true}})

	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
	f.expect("udp", "web.connect.consul SRV", "web.connect.consul. 0 SRV 1 1 9 b.node.dc1.consul.", "+b.node.dc1.consul. 0 A 192.0.2.2")
	f.expect("udp", "native.connect.dc1.consul A", "native.connect.dc1.consul. 0 A 192.0.2.1")
	f.expect("udp", "front.connect.consul A", "NXDOMAIN", noData)
}

func TestPreparedQueryNamesSayThatTheyAreNotServed(t *testing.T) {
	f := start(t)
	f.expect("udp", "web.query.consul A", "NXDOMAIN", noData)
	if reply := f.exchange("udp", request("web.query.consul A").SetEdns0(1232, false)).String(); !strings.Contains(reply, "prepared queries are not served") {
		t.Errorf("the reply gives no reason:\n%s", reply)
	}
}
