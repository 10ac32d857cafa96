package main

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
)

var putRate = figure{"KV puts, 192 clients", perSecond}

var putValue = strings.Repeat("v", 256)

func putKey(n int) string { return fmt.Sprint("bench/", n) }

func put(c *client, n int) error { return c.write("/v1/kv/"+putKey(n), putValue) }

func kvTrial(ctx context.Context, b *bench) error {
	c, err := startMuster(ctx, b)
	if err != nil {
		return err
	}
	defer c.stop()
	l, err := c.httpLoad(ctx, writers, put)
	if err != nil {
		return err
	}
	defer b.profile(ctx, c, "put")()
	if err := b.sampleRate(putRate, c.name, l); err != nil {
		return err
	}
	keys, err := getJSON[[]string](ctx, c, "/v1/kv/bench/?keys")
	if err != nil {
		return err
	}
	return expectCount("keys", len(keys), l.made)
}

// etcdTrial uses gRPC, etcd's fastest way in.
func etcdTrial(ctx context.Context, b *bench) error {
	var (
		peers []string
		conns []etcd
	)
	for i, host := range hosts {
		peers = append(peers, fmt.Sprintf("s%d=http://%s:2380", i, host))
	}
	for i := range writers {
		conn, err := grpc.NewClient("passthrough:///"+hosts[i%len(hosts)]+":2379",
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.WaitForReady(true)))
		if err != nil {
			return err
		}
		defer conn.Close()
		conns = append(conns, etcd{conn})
	}
	c, err := b.launch(ctx, &cluster{name: "etcd"}, func(i int, dir string) []string {
		peer, client := "http://"+hosts[i]+":2380", "http://"+hosts[i]+":2379"
		return []string{
			"etcd", "--name", fmt.Sprint("s", i), "--data-dir", dir, "--initial-cluster", strings.Join(peers, ","),
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--listen-client-urls", client, "--advertise-client-urls", client,
		}
	}, func() error { return conns[0].put(ctx, "formed") })
	if err != nil {
		return err
	}
	defer c.stop()
	// Each caller has a connection, as with muster. Callers in one process would share a few, which suits gRPC.
	l := &load{}
	for _, subject := range []struct {
		name  string
		conns []etcd
	}{{c.name, conns}, {etcdShared, conns[:len(hosts)]}} {
		l.callers = nil
		for i := range writers {
			l.callers = append(l.callers, func(n int) error { return subject.conns[i%len(subject.conns)].put(ctx, putKey(n)) })
		}
		if err := b.sampleRate(putRate, subject.name, l); err != nil {
			return err
		}
	}
	keys, err := conns[0].count(ctx, "bench/", "bench0")
	if err != nil {
		return err
	}
	return expectCount("keys", keys, l.made)
}

const etcdShared = "etcd, over three connections"

// etcd makes two calls of etcdserverpb.KV, which spares the module its client's dependencies.
type etcd struct{ conn *grpc.ClientConn }

// firstTwoFields encodes a put's key and value, or a range's key and end.
func firstTwoFields(first, second string) []byte {
	message := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), first)
	return protowire.AppendString(protowire.AppendTag(message, 2, protowire.BytesType), second)
}

func (e etcd) put(ctx context.Context, key string) error {
	return e.conn.Invoke(ctx, "/etcdserverpb.KV/Put", new(firstTwoFields(key, putValue)), new([]byte))
}

func (e etcd) count(ctx context.Context, from, to string) (int, error) {
	const countOnlyField, countField = 9, 4
	request := protowire.AppendVarint(protowire.AppendTag(firstTwoFields(from, to), countOnlyField, protowire.VarintType), 1)
	var reply []byte
	if err := e.conn.Invoke(ctx, "/etcdserverpb.KV/Range", &request, &reply); err != nil {
		return 0, err
	}
	for {
		field, _, size := protowire.ConsumeField(reply)
		if size < 0 {
			return 0, nil
		} else if field == countField {
			count, _ := protowire.ConsumeVarint(reply[1:])
			return int(count), nil
		}
		reply = reply[size:]
	}
}

// rawCodec passes on messages that are already encoded.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte(nil), data...)
	return nil
}
