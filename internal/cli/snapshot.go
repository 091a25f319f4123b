package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/collect"
	"github.com/daytwo-dev/daytwo/internal/kube/gather"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save what plan and explain read of a cluster, without secrets",
		Long: `Print what plan and explain read of a cluster, as one file. With it, a pull request's CI can plan
without credentials. It holds no Secret and no pod environment, and digests in place of the
contents of files and units. No password can be guessed from those: for a value that may hold one,
plans go by the base, or compare exactly if DAYTWO_SNAPSHOT_KEY is set both here and for them.`,
		Example: "  daytwo snapshot > snapshots/prod.json",
		Args:    cobra.NoArgs,
	}
	conn := addConnection(cmd)
	addOutput(cmd, "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		key, err := cluster.ParseKey(os.Getenv(cluster.KeyVariable))
		if err != nil {
			return err
		}
		takenAt := time.Now()
		state, found, err := readEvidence(cmd, conn, defaultRollouts)
		if err != nil {
			return err
		}
		for _, read := range state.Unread {
			cmd.PrintErrf("Warning: %s; plans that need it will list it as unknown\n", read.Why())
		}
		for _, read := range found.Unread {
			cmd.PrintErrf("Warning: the account may not %s; explain and history will have less to go by\n", read)
		}
		state.Key = key
		return plan.Save(state, found, []byte(rand.Text()), takenAt).Write(cmd.OutOrStdout())
	}
	return cmd
}

func readCluster(cmd *cobra.Command, conn *connection) (*cluster.State, error) {
	c, err := conn.client()
	if err != nil {
		return nil, err
	}
	return kube.ReadCluster(cmd.Context(), c, clock.RealClock{}, plan.Kinds())
}

// readEvidence is readCluster with the evidence, which reaches back that many rollouts in each pool.
func readEvidence(cmd *cobra.Command, conn *connection, rollouts int) (*cluster.State, *evidence.Evidence, error) {
	c, err := conn.client()
	if err != nil {
		return nil, nil, err
	}
	return collect.Read(cmd.Context(), c, clock.RealClock{}, plan.Kinds(), rollouts+1)
}

const snapshotUsage = "read the cluster from this `path`: a file of daytwo snapshot, or a directory of oc adm " +
	"must-gather or inspect"

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// openSnapshot reads a snapshot file, or a must-gather directory as far back as the given number of rollouts.
func openSnapshot(ctx context.Context, name string, rollouts int) (*cluster.Snapshot, error) {
	if isDir(name) {
		root, err := os.OpenRoot(name)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		snapshot, err := gather.Read(ctx, root.FS(), clock.RealClock{}, plan.Kinds(), rollouts+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return snapshot, nil
	}
	data, err := readLimited(name, cluster.MaxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	return parseSnapshot(name, data)
}

func parseSnapshot(name string, data []byte) (snapshot *cluster.Snapshot, err error) {
	key, err := cluster.ParseKey(os.Getenv(cluster.KeyVariable))
	if err != nil {
		return nil, err
	}
	if data, err = object.Text(data); err == nil {
		snapshot, err = cluster.ParseSnapshot(data)
	}
	if err == nil {
		err = snapshot.Unseal(key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return snapshot, nil
}

// readLimited reads a file or a pipe, and refuses a file that is too large without reading it.
func readLimited(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if info.Size() <= limit {
		data.Grow(int(info.Size()) + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(f, limit+1))
	}
	if max(info.Size(), int64(data.Len())) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return data.Bytes(), err
}
