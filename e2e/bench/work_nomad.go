package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// nomadConfig has the lightest driver, room for every job, and nothing that looks beyond this machine.
const nomadConfig = `
name = "s%[1]d"
bind_addr = %[2]q
disable_update_check = true
advertise {
  http = %[2]q
  rpc = %[2]q
  serf = %[2]q
}
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 3
  server_join {
    retry_join = [%[3]q]
    retry_interval = "200ms"
  }
}
client {
  enabled = %[4]t
  network_interface = "lo"
  cpu_total_compute = 100000
  memory_total_mb = 100000
  gc_max_allocs = 1000
  gc_disk_usage_threshold = 99
  gc_inode_usage_threshold = 99
  options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }
}
plugin "raw_exec" {
  config { enabled = true }
}`

const nomadJob = `{"Job":{"ID":%q,"Type":"batch","Datacenters":["dc1"],"TaskGroups":[{"Name":"g","Count":%d,"EphemeralDisk":{"SizeMB":10},
"Tasks":[{"Name":"t","Driver":"raw_exec","Config":{"command":%q,"args":%s},"Resources":{"CPU":10,"MemoryMB":16},"LogConfig":{"MaxFiles":1,"MaxFileSizeMB":1}}]}]}}`

func startNomad(ctx context.Context, b *bench) (*orchestrator, error) {
	var configs []string
	for i, host := range hosts {
		path, err := b.writeFile(fmt.Sprintf("nomad-%d.hcl", i), fmt.Sprintf(nomadConfig, i, host, hosts[0], i == 0))
		if err != nil {
			return nil, err
		}
		configs = append(configs, path)
	}
	c := &cluster{name: "Nomad", httpPort: "4646"}
	_, err := b.launch(ctx, c, func(i int, dir string) []string {
		// Its tasks' mounts would outlast it, and every later mount namespace on the machine would have to copy them.
		return []string{"unshare", "--mount", "nomad", "agent", "-config", configs[i], "-data-dir", dir}
	}, func() error { return c.allVote(ctx) })
	return &orchestrator{
		cluster: c,
		submit: func(c *client, job string, count int, command ...string) error {
			args, err := json.Marshal(command[1:])
			return cmp.Or(err, c.do(http.MethodPut, "/v1/jobs", fmt.Sprintf(nomadJob, job, count, command[0], args)))
		},
		progress: func(c *client, job string, index int) (counts, error) {
			var reply struct {
				Summary map[string]struct{ Running, Complete, Failed int }
			}
			if err := c.do(http.MethodGet, fmt.Sprintf("/v1/job/%s/summary?index=%d", job, index), ""); err != nil {
				return counts{}, err
			}
			err := json.Unmarshal(c.body.Bytes(), &reply)
			group := reply.Summary["g"]
			return counts{Running: group.Running, Succeeded: group.Complete, Failed: group.Failed}, err
		},
		remove: func(c *client, job string) error { return c.do(http.MethodDelete, "/v1/job/"+job, "") },
	}, err
}
