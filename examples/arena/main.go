// Arena is a small UDP game server that uses Carrier's SDK. It opens the readiness
// gate "loaded", plays one match, and opens the deletable gate "retired", after
// which the cluster replaces it. It is an example.
//
// Each packet is a line of text: "join NAME", "hit" or "version".
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const maxPacketBytes = 512

type packet struct {
	from netip.AddrPort
	text string
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("ARENA_PATIENCE"), "2m"))
	if err != nil {
		return fmt.Errorf("ARENA_PATIENCE: %w", err)
	}
	address := net.JoinHostPort(cmp.Or(os.Getenv("MUSTER_ADDRESS"), "127.0.0.1"), cmp.Or(os.Getenv("MUSTER_PORT_GAME"), "7777"))
	listener, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	conn := listener.(*net.UDPConn)
	defer conn.Close()
	sdk, err := dialSDK()
	if err != nil {
		return err
	}
	defer sdk.conn.Close()
	m := newMatch(conn, cmp.Or(os.Getenv("ARENA_VERSION"), "1"), cmp.Or(os.Getenv("MAP"), "dust"))
	log.Printf("arena %s is on %s", m.version, conn.LocalAddr())

	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tasks, ctx := errgroup.WithContext(stopped)
	context.AfterFunc(ctx, func() { conn.Close() })
	packets, updates := make(chan packet), make(chan standing)
	tasks.Go(func() error { return receive(ctx, conn, packets) })
	tasks.Go(func() error {
		if err := sdk.watch(ctx, updates); ctx.Err() == nil {
			log.Print("the watch has ended, which is no reason to end a match: ", err)
		}
		return nil
	})
	tasks.Go(func() error {
		if err := sdk.announce(ctx, m.version, m.level); err != nil {
			return err
		}
		why, err := m.play(ctx, packets, updates, timeout)
		if err != nil {
			return err
		}
		log.Print("retiring: ", why)
		return sdk.open(ctx, "retired")
	})
	// Once it has retired, it waits for the cluster's SIGTERM.
	if err := tasks.Wait(); stopped.Err() == nil {
		return err
	}
	return nil
}

func receive(ctx context.Context, conn *net.UDPConn, packets chan<- packet) error {
	buffer := make([]byte, maxPacketBytes)
	for ctx.Err() == nil {
		// Some systems report a packet that was too long as an error, which must not end the match.
		if n, from, err := conn.ReadFromUDPAddrPort(buffer); err == nil {
			select {
			case packets <- packet{from: from, text: string(buffer[:n])}:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}
