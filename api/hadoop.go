package api

import (
	"context"
	"time"
)

// HadoopConfig is the content of a HADOOP_CONF_DIR.
type HadoopConfig struct {
	Files map[string][]byte
	// Token describes the delegation token among the files. It is nil on a cluster without keys.
	Token *struct {
		AccessorID, User string
		ExpirationTime   time.Time
	}
}

// HadoopConfig returns what Hadoop's clients need to reach the cluster as the caller.
func (c *Client) HadoopConfig(ctx context.Context) (HadoopConfig, error) {
	return put[HadoopConfig](ctx, c, "/v1/hadoop/config", struct{}{})
}
