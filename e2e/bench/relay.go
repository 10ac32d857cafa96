package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/muster-cluster/muster/e2e/harness/relay"
)

// relayHost is what a server advertises, so that the others reach it through a delay.
func relayHost(i int) string { return fmt.Sprint("127.0.2.", i+1) }

// startRelays passes on Raft and gossip.
func startRelays(delay time.Duration) (stop func(), _ error) {
	var relays sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	stop = func() { cancel(); relays.Wait() }
	link := &relay.Link{Delay: relay.Fixed(delay)}
	for i, host := range hosts {
		for _, port := range []string{":8300", ":8301"} {
			listener, err := net.Listen("tcp", relayHost(i)+port)
			if err != nil {
				stop()
				return nil, err
			}
			relays.Go(func() { link.Streams(ctx, listener, func() (net.Conn, error) { return net.Dial("tcp", host+port) }) })
		}
		packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(relayHost(i)), Port: 8301})
		if err != nil {
			stop()
			return nil, err
		}
		relays.Go(func() { link.Packets(ctx, packets, &net.UDPAddr{IP: net.ParseIP(host), Port: 8301}) })
	}
	return stop, nil
}
