// Package gitsync is the controller of Git sync: a syncer for each configuration on the leader, with its timers,
// status and drift watches, and the webhook routes on every replica.
package gitsync

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// Settings are the feature's flags.
type Settings struct {
	Namespace      string
	Address        string
	MetricsAddress string
	MaxCheckoutMiB uint32
}

// AddFlags declares the flags, and sets their defaults.
func (s *Settings) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&s.Namespace, "gitsync-namespace", "",
		"namespace of Git sync's configurations and their accounts (default the operator's own)")
	fs.StringVar(&s.Address, "gitsync-bind-address", ":5000", "address of Git sync's /provision and /check; 0 for none")
	// The port is unauthenticated, so only installs that replace openshift-provision-manager turn it on.
	fs.StringVar(&s.MetricsAddress, "gitsync-metrics-bind-address", "0",
		"address that serves Git sync's metrics alone, without authentication; 0 for none")
	fs.Uint32Var(&s.MaxCheckoutMiB, "gitsync-max-checkout-mib", git.DefaultMaxBytes>>20,
		"size cap of one commit's files, in MiB")
}

// WatchedNamespace returns the namespace of the configurations.
func (s *Settings) WatchedNamespace(env feature.Env) string {
	return cmp.Or(s.Namespace, env.Namespace)
}

// environment is what openshift-provision-manager's environment variables set.
type environment struct {
	timers gitsync.Timers
	// poll is the interval to use where a configuration sets 0.
	poll time.Duration
	// runVerbosity is the log level of the line for each run, and changeVerbosity of the line for each change.
	runVerbosity, changeVerbosity int
	podName                       string
}

func readEnvironment(getenv func(string) string) (env environment, err error) {
	if env.timers, err = gitsync.DefaultTimers(getenv); err != nil {
		return env, err
	}
	if env.poll, err = gitsync.ParseDuration(cmp.Or(getenv("POLL_INTERVAL"), "10s")); err != nil {
		return env, fmt.Errorf("POLL_INTERVAL: %w", err)
	}
	env.poll = max(env.poll, time.Second)
	switch level := strings.ToUpper(getenv("LOGGING_LEVEL")); level {
	case "DEBUG":
	case "", "INFO":
		env.changeVerbosity = 1
	case "WARN", "WARNING", "ERROR", "CRITICAL":
		env.runVerbosity, env.changeVerbosity = 1, 1
	default:
		return env, fmt.Errorf("LOGGING_LEVEL: %q is none of DEBUG, INFO, WARNING, ERROR and CRITICAL", level)
	}
	host, _ := os.Hostname()
	env.podName = cmp.Or(getenv("POD_NAME"), host)
	return env, nil
}
