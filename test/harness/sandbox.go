package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/daytwo-dev/daytwo/internal/kube/scheme"
)

// Scheme holds the types that a sandbox's clients know.
var Scheme = scheme.New()

func init() { log.SetLogger(logr.Discard()) }

// The sandbox's defaults and fixed names.
const (
	InfraName         = "demo-x7k2p"
	MachineNamespace  = "openshift-machine-api"
	OperatorNamespace = "daytwo"
)

// NoWorkers is the value of [Options.Workers] that asks for none.
const NoWorkers = -1

// NoDelay is the value of [Options.RenderDelay] that has every change rendered at once.
const NoDelay = time.Nanosecond

// Options describes a sandbox. The zero value is AWS, installed at 4.14 and running 4.21, with
// three workers and no operator.
type Options struct {
	// Platform is aws, azure, gcp, vsphere, or none for plain Kubernetes.
	Platform         string
	InfraName        string
	Workers          int
	Version          string
	InstalledVersion string
	// RenderDelay is how long the simulated Machine Config Operator lets changes gather. It is 200 ms
	// unless set; a test that races the render should ask for the real 5 s, or for [NoDelay].
	RenderDelay time.Duration
	// RolloutDelay is how long after a render, or a node's change, it picks the next nodes and writes
	// the pool's status. UpdateTime is the least that one node's update takes. Both are zero unless set.
	RolloutDelay, UpdateTime time.Duration
	// OpenAPI serves the documents that oc apply and Argo CD need. They add a quarter to the start's CPU time.
	OpenAPI bool

	// Operator runs daytwo under the account, RBAC and webhook rules of deploy/.
	Operator bool
	// OperatorArgs follow the Deployment's own arguments, and replace its flags of the same name.
	OperatorArgs []string
	// OperatorEnv holds NAME=value pairs.
	OperatorEnv      []string
	OperatorReplicas int
	// OperatorStopped installs the operator but leaves it down until [Operator.Start].
	OperatorStopped bool
	// OperatorPath is a binary to run in place of the one built from this tree.
	OperatorPath string
	// Deploy is the kustomization to install, CRDs and namespace included, if not deploy/setup and deploy. A relative
	// path starts at [Root].
	Deploy string
	// AllowForbidden lets RBAC refuse the operator's own account without failing the test.
	AllowForbidden bool
}

func (o Options) args() ([]string, error) {
	var args []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+flag+"="+value)
			}
		}
	}
	add("platform", o.Platform)
	add("infra-name", o.InfraName)
	add("version", o.Version)
	add("installed-version", o.InstalledVersion)
	add("render-delay", cmp.Or(o.RenderDelay, 200*time.Millisecond).String())
	add("openapi", strconv.FormatBool(o.OpenAPI))
	if o.RolloutDelay != 0 {
		add("rollout-delay", o.RolloutDelay.String())
	}
	if o.UpdateTime != 0 {
		add("update-time", o.UpdateTime.String())
	}
	if o.Workers != 0 {
		add("workers", strconv.Itoa(max(o.Workers, 0)))
	}
	if !o.Operator {
		return args, nil
	}
	if o.OperatorPath == "" && o.OperatorReplicas <= 1 {
		// The delay lets requests move to another replica. With none, it only adds three seconds to every stop.
		add("operator-arg", "--shutdown-delay=0s")
	}
	if o.OperatorPath == "" {
		var err error
		if o.OperatorPath, err = daytwoBinary(); err != nil {
			return nil, err
		}
	}
	if o.Deploy == "" {
		o.Deploy = "test/harness/install"
	}
	if !filepath.IsAbs(o.Deploy) {
		o.Deploy = filepath.Join(Root(), o.Deploy)
	}
	add("operator", o.OperatorPath)
	add("deploy", o.Deploy)
	add("operator-arg", o.OperatorArgs...)
	add("operator-env", defaultGC)
	add("operator-env", o.OperatorEnv...)
	add("operator-replicas", strconv.Itoa(max(o.OperatorReplicas, 1)))
	add("operator-stopped", strconv.FormatBool(o.OperatorStopped))
	return args, nil
}

// Sandbox is a running daytwo-sandbox.
type Sandbox struct {
	// Dir holds the kubeconfig, audit.log, sandbox.log and operator.log.
	Dir string
	// Kubeconfig, Config and Client act as the cluster's administrator. Client has no cache.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	// Operator is the first replica, and Replicas are all of them. Both are nil without an operator.
	Operator *Operator
	Replicas []*Operator

	options Options
	process *Process
	audit   auditLog
}

// Start gives the test a sandbox of its own.
func Start(t testing.TB, options Options) *Sandbox {
	t.Helper()
	sb, err := start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sb.stop)
	t.Cleanup(func() { sb.review(t) })
	return sb
}

var shared = struct {
	sync.Mutex
	starts  map[string]func() (*Sandbox, error)
	started []*Sandbox
}{starts: map[string]func() (*Sandbox, error){}}

// Shared returns the one sandbox that this test binary has for these options, starting it on first
// use. The package must call [Main].
func Shared(t testing.TB, options Options) *Sandbox {
	t.Helper()
	key := fmt.Sprintf("%#v", options)
	shared.Lock()
	if shared.starts[key] == nil {
		shared.starts[key] = sync.OnceValues(func() (*Sandbox, error) {
			sb, err := start(options)
			if err == nil {
				shared.Lock()
				defer shared.Unlock()
				shared.started = append(shared.started, sb)
			}
			return sb, err
		})
	}
	once := shared.starts[key]
	shared.Unlock()
	sb, err := once()
	Must(t, err)
	t.Cleanup(func() { sb.review(t) })
	return sb
}

func stopShared() {
	shared.Lock()
	defer shared.Unlock()
	for _, sb := range shared.started {
		sb.stop()
	}
}

func start(options Options) (*Sandbox, error) {
	binary, err := sandboxBinary()
	if err != nil {
		return nil, err
	}
	args, err := options.args()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "daytwo-sandbox-")
	if err != nil {
		return nil, err
	}
	sb := &Sandbox{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), options: options}
	sb.audit.path, sb.audit.inFlight = filepath.Join(dir, "audit.log"), map[string]Request{}
	up := Command{Path: binary, Args: append([]string{"up", "--dir", dir}, args...)}
	if sb.process, err = up.start(); err != nil {
		return nil, err
	}
	if err = sb.process.awaitLine("ready"); err == nil {
		err = sb.connect()
	}
	if err != nil {
		defer sb.stop()
		return nil, fmt.Errorf("starting a sandbox with %v: %w\n%s\n%s", args, err, tail(sb.process.Stderr()),
			tail(sb.read("operator.log")))
	}
	return sb, nil
}

func (sb *Sandbox) connect() error {
	var err error
	if sb.Config, sb.Client, err = connect(sb.Kubeconfig); err != nil {
		return err
	}
	if sb.options.Operator {
		for i := range max(sb.options.OperatorReplicas, 1) {
			sb.Replicas = append(sb.Replicas, &Operator{sandbox: sb, index: i})
		}
		sb.Operator = sb.Replicas[0]
	}
	return nil
}

func connect(kubeconfig string) (*rest.Config, client.WithWatch, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	config.WarningHandlerWithContext = warningCollector{}
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme})
	return config, c, err
}

// PID returns the process ID of the sandbox itself.
func (sb *Sandbox) PID() int { return sb.process.PID() }

func (sb *Sandbox) stop() {
	sb.process.Stop()
	if os.Getenv("DAYTWO_KEEP") != "" {
		fmt.Fprintln(os.Stderr, "kept", sb.Dir)
	} else if err := os.RemoveAll(sb.Dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// review ends a test's use of the sandbox: it fails the test for a permission that the operator
// lacked, and shows the logs of a failed one.
func (sb *Sandbox) review(t testing.TB) {
	t.Helper()
	if sb.process.Exited() {
		t.Errorf("the sandbox died:\n%s\n%s", tail(sb.process.Stderr()), tail(sb.read("sandbox.log")))
		return
	}
	if sb.Operator == nil {
		return
	}
	if !sb.options.AllowForbidden {
		if refused := sb.newRefusals(t); len(refused) > 0 {
			t.Errorf("RBAC refused the operator; grant these in deploy/ or stop asking:\n%s",
				strings.Join(refused, "\n"))
		}
	}
	if t.Failed() {
		t.Logf("end of operator.log (DAYTWO_KEEP=1 keeps all of it):\n%s", tail(sb.Operator.Log()))
	}
}

// read returns the text of a log in the sandbox's directory, which is empty until it is written.
func (sb *Sandbox) read(name string) string {
	data, err := os.ReadFile(filepath.Join(sb.Dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err.Error()
	}
	return string(data)
}
