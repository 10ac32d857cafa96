package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/miekg/dns"
)

var lookupRate = figure{"DNS SRV lookups of that service, 48 clients", perSecond}

// plainAnswers is how many records both systems give a client without EDNS.
const plainAnswers = 3

func measureLookups(ctx context.Context, b *bench, c *cluster) error {
	w, err := c.registerWeb(ctx)
	if err != nil {
		return err
	}
	l := &load{}
	for i := range readers {
		conn, err := dns.Dial("udp", net.JoinHostPort(hosts[i%len(hosts)], "8600"))
		if err != nil {
			return err
		}
		defer conn.Close()
		l.callers = append(l.callers, func(n int) error { return lookUp(conn, uint16(n)) })
	}
	defer b.profile(ctx, c, "lookup")()
	return w.whileChanging(func() error { return b.sampleRate(lookupRate, c.name, l) })
}

func lookUp(conn *dns.Conn, id uint16) error {
	question := &dns.Msg{MsgHdr: dns.MsgHdr{Id: id}, Question: []dns.Question{{Name: "web.service.consul.", Qtype: dns.TypeSRV, Qclass: dns.ClassINET}}}
	_ = conn.SetDeadline(time.Now().Add(waitLimit)) // it fails only if the write will
	if err := conn.WriteMsg(question); err != nil {
		return err
	}
	reply, err := conn.ReadMsg()
	if err != nil {
		return err
	}
	sound := 0
	for _, record := range reply.Answer {
		if srv, ok := record.(*dns.SRV); ok && srv.Port == 8080 {
			sound++
		}
	}
	if reply.Id != id || sound != plainAnswers {
		return fmt.Errorf("query %d was answered with:\n%s", id, reply)
	}
	return nil
}
