package operator

import (
	"flag"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
)

// Options are the settings of one operator process.
type Options struct {
	Features  []feature.Feature
	Namespace string
	// Standalone runs without an OperatorConfig: always Managed, and no conditions.
	Standalone bool

	Election      Election
	HealthAddress string
	Metrics       Listener
	// MetricsSecure serves metrics over HTTPS, to callers whom the API server authorizes.
	MetricsSecure bool
	Webhook       Listener
	Log           zap.Options
	// ShutdownDelay is how long a replica that was told to stop goes on
	// answering webhooks, while its Service learns that it is no longer ready.
	ShutdownDelay time.Duration
}

// A Listener is an address and the files of its serving certificate.
type Listener struct {
	Address, CertDir, CertName, KeyName string
}

// Election is how replicas choose the one that acts.
type Election struct {
	Enabled                             bool
	Lease                               string
	Duration, RenewDeadline, RetryEvery time.Duration
}

// DefaultOptions returns the settings that apply when no flag is given. The
// election times are OpenShift's, which ride out a 78 s outage of the API server.
func DefaultOptions() Options {
	return Options{
		Election: Election{
			Lease: kube.OperatorLease, Duration: 137 * time.Second, RenewDeadline: 107 * time.Second,
			RetryEvery: 26 * time.Second,
		},
		HealthAddress: ":8081",
		Metrics:       Listener{Address: ":8080", CertName: "tls.crt", KeyName: "tls.key"},
		Webhook:       Listener{Address: ":9443", CertName: "tls.crt", KeyName: "tls.key"},
		Log:           zap.Options{Development: true},
	}
}

// AddFlags adds the process's flags, with o's values as defaults, and those of o.Features.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	e := &o.Election
	fs.BoolVar(&e.Enabled, "leader-elect", e.Enabled, "act only while holding the Lease "+e.Lease)
	fs.DurationVar(&e.Duration, "leader-elect-lease-duration", e.Duration,
		"how long other replicas wait for a silent leader")
	fs.DurationVar(&e.RenewDeadline, "leader-elect-renew-deadline", e.RenewDeadline,
		"how long the leader goes on without renewing its Lease")
	fs.DurationVar(&e.RetryEvery, "leader-elect-retry-period", e.RetryEvery, "how often the Lease is renewed or tried")
	fs.StringVar(&o.HealthAddress, "health-probe-bind-address", o.HealthAddress,
		"address of /healthz and /readyz; 0 for none")
	fs.BoolVar(&o.MetricsSecure, "metrics-secure", o.MetricsSecure,
		"serve metrics over HTTPS, to callers that may get /metrics")
	fs.DurationVar(&o.ShutdownDelay, "shutdown-delay", o.ShutdownDelay,
		"how long webhooks are still answered after SIGTERM")
	o.Metrics.addFlags(fs, "metrics")
	o.Webhook.addFlags(fs, "webhook")

	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	o.Log.BindFlags(logFlags)
	fs.AddGoFlagSet(logFlags)

	for _, f := range o.Features {
		if f.Flags != nil {
			f.Flags(fs)
		}
	}
}

func (l *Listener) addFlags(fs *pflag.FlagSet, name string) {
	fs.StringVar(&l.Address, name+"-bind-address", l.Address, "address of the "+name+" server; 0 for none")
	fs.StringVar(&l.CertDir, name+"-cert-path", l.CertDir,
		"directory of the "+name+" server's certificate, reloaded when it changes")
	fs.StringVar(&l.CertName, name+"-cert-name", l.CertName, "certificate file in --"+name+"-cert-path")
	fs.StringVar(&l.KeyName, name+"-cert-key", l.KeyName, "key file in --"+name+"-cert-path")
}

// off reports whether an address disables the server.
func off(address string) bool { return address == "" || address == "0" }
