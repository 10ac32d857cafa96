package command

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

// startupWait is how long a command gives an agent on this machine to open its port.
const startupWait = 2 * time.Second

// connectionFlags are those that connect declares.
var connectionFlags = []string{"ca-file", "http-addr", "token", "token-file"}

// connect is parse for a command that calls an agent.
func (in *invocation) connect(least, most int, run action) action {
	in.config = api.ConfigFromEnv()
	cfg := &in.config
	in.flags.StringVar(&cfg.Address, "http-addr", cfg.Address, "the agent's `address`; also MUSTER_HTTP_ADDR")
	in.flags.Func("token", "the `secret` to send; also MUSTER_TOKEN, which other users cannot see", func(secret string) error {
		cfg.Token = secret
		return nil
	})
	in.flags.Func("token-file", "a `file` that holds the token; also MUSTER_TOKEN_FILE", func(path string) error {
		cfg.Token, cfg.TokenFile = "", path
		return nil
	})
	in.flags.StringVar(&cfg.CAFile, "ca-file", cfg.CAFile, "the cluster's ca.pem `file`, for HTTPS; also MUSTER_CACERT")
	return in.parse(least, most, func() (err error) {
		if in.client, err = api.New(*cfg); err != nil {
			return err
		}
		in.awaitLocalAgent()
		return run()
	})
}

// awaitLocalAgent lets a command follow `muster agent &` at once. If no agent comes, the command's first call says so.
func (in *invocation) awaitLocalAgent() {
	address, err := netip.ParseAddrPort(strings.TrimPrefix(in.config.Address, "http://"))
	if err != nil || !address.Addr().IsLoopback() {
		return
	}
	ctx, cancel := in.within(startupWait)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || !rpc.Sleep(ctx, followPause) {
			return
		}
	}
}
