// Package rollouts_test runs the rollout guard against the sandbox, with plain applies.
package rollouts_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// cluster is a sandbox whose MCO leaves no time between a change and its rollout.
type cluster struct {
	*harness.Sandbox
	t *testing.T
	// pool and policyName say which pool and which RolloutPolicy the helpers act on.
	pool       rollout.Ref
	policyName string
}

func withGuard(options harness.Options) harness.Options {
	options.Operator, options.RenderDelay = true, harness.NoDelay
	if options.OperatorArgs == nil {
		options.OperatorArgs = []string{"--features=" + rollout.Feature}
	}
	return options
}

// start gives a parallel test a sandbox of its own.
func start(t *testing.T, options harness.Options) cluster {
	t.Parallel()
	return cluster{harness.Start(t, withGuard(options)), t, rollout.PoolRef(mco.Worker), "workers"}
}

var sharedPools atomic.Int32

// ownPool gives a test a new MachineConfigPool with so many nodes, and a name for its policy, in the shared sandbox. A
// test that stops the operator or changes a cluster-wide setting there must not be parallel.
func ownPool(t *testing.T, nodes int) cluster {
	t.Helper()
	name := fmt.Sprintf("own%02d", sharedPools.Add(1))
	sb := harness.Shared(t, withGuard(harness.Options{Workers: harness.NoWorkers}))
	c := cluster{sb, t, rollout.PoolRef(name), name + "-policy"}
	c.apply(customPool(name))
	for _, node := range c.addWorkers(name, nodes) {
		c.join(node)
	}
	pool := c.live()
	harness.Await(t, sb, pool, "to have its nodes", func() bool { return int(pool.Status.ReadyMachineCount) == nodes })
	return c
}

func customPool(name string) string {
	return fmt.Sprintf(
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: %[1]s}, spec: {
  machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, %[1]s]}]},
  nodeSelector: {matchLabels: {node-role.kubernetes.io/%[1]s: ""}}}}`, name)
}

// addWorkers creates a MachineSet like the installer's, and returns the names of its Nodes once they are Ready.
func (c cluster) addWorkers(name string, count int) (nodes []string) {
	c.t.Helper()
	set := harness.Get(c.t, c.Sandbox, &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: harness.MachineNamespace, Name: harness.InfraName + "-worker-us-east-2a",
	}})
	set.ObjectMeta, set.Spec.Replicas = metav1.ObjectMeta{Namespace: set.Namespace, Name: name}, new(int32(count))
	set.Spec.Selector.MatchLabels[machineapi.SetLabel], set.Spec.Template.Labels[machineapi.SetLabel] = name, name
	harness.Must(c.t, c.Client.Create(c.t.Context(), set))
	harness.Await(c.t, c.Sandbox, set, "Ready nodes", func() bool { return int(set.Status.ReadyReplicas) == count })
	for _, machine := range c.Machines(c.t, name) {
		nodes = append(nodes, machine.Status.NodeRef.Name)
	}
	return nodes
}

// join gives a Node the role that the pool selects.
func (c cluster) join(node string) {
	c.t.Helper()
	c.Patch(c.t, &corev1.Node{ObjectMeta: named(node)},
		`metadata: {labels: {node-role.kubernetes.io/`+c.pool.Name()+`: ""}}`)
}

func (c cluster) on(pool rollout.Ref) cluster {
	c.pool = pool
	return c
}

// stage runs one part of a test as a subtest. The later parts do not run if it fails.
func (c cluster) stage(name string, run func(cluster)) {
	c.t.Helper()
	if !c.t.Run(name, func(t *testing.T) { run(cluster{c.Sandbox, t, c.pool, c.policyName}) }) {
		c.t.FailNow()
	}
}

// apply is oc apply.
func (c cluster) apply(documents string) {
	c.t.Helper()
	c.Apply(c.t, documents, harness.ClientSide())
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (c cluster) policy() *v1alpha1.RolloutPolicy {
	return &v1alpha1.RolloutPolicy{ObjectMeta: named(c.policyName)}
}

func operatorConfig() *v1alpha1.OperatorConfig {
	return &v1alpha1.OperatorConfig{ObjectMeta: named(v1alpha1.OperatorConfigName)}
}

func webhook() *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: named("daytwo-rollouts")}
}

func recordMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: rollout.RecordName},
	}
}

func policyOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: daytwo.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: %s}, spec: {%s}}", name,
		spec)
}

// needsApproval returns the spec of a policy under which the pool's reboots wait for an approval.
func (c cluster) needsApproval() string {
	return "pools: [" + c.pool.Name() + "], requireApproval: true"
}

// guard applies the policy, and waits until it is in force.
func (c cluster) guard(spec string) {
	c.t.Helper()
	c.apply(policyOf(c.policyName, spec))
	c.awaitReady("Guarding")
}

func (c cluster) awaitReady(reason string) {
	c.t.Helper()
	live := c.policy()
	harness.Await(c.t, c.Sandbox, live, "to be "+reason, func() bool {
		ready := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.RolloutPolicyReady)
		return ready != nil && ready.Reason == reason && live.Status.ObservedGeneration == live.Generation
	})
}

const restartsChrony = `{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {nodeDisruptionPolicy:
  {files: [{path: /etc/chrony, actions: [{type: Restart, restart: {serviceName: chronyd.service}}]}]}}}`

// config writes /etc/NAME. That reboots a node, unless it is chrony under restartsChrony.
func config(role, name, contents string) string {
	return fmt.Sprintf(
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: 99-%[1]s-%[2]s, labels: {%[4]s: %[1]s}},
  spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/%[2]s, contents: {source: "data:,%[3]s"}}]}}}}`, role, name, contents, mco.RoleLabel)
}

func (c cluster) live() *mcfgv1.MachineConfigPool {
	c.t.Helper()
	return harness.Get(c.t, c.Sandbox, &mcfgv1.MachineConfigPool{ObjectMeta: named(c.pool.Name())})
}

// retarget makes a change, and returns the target that the pool then has.
func (c cluster) retarget(change func()) string {
	c.t.Helper()
	pool := c.live()
	old := pool.Spec.Configuration.Name
	change()
	harness.Await(c.t, c.Sandbox, pool, "a new target", func() bool { return pool.Spec.Configuration.Name != old })
	return pool.Spec.Configuration.Name
}

func (c cluster) write(name, contents string) string {
	c.t.Helper()
	return c.retarget(func() { c.apply(config(c.pool.Name(), name, contents)) })
}

// revert deletes the MachineConfig that write has applied, and returns the target that the pool then has.
func (c cluster) revert(name string) string {
	c.t.Helper()
	return c.retarget(func() {
		harness.Must(c.t, c.Client.Delete(c.t.Context(), harness.Objects(c.t, config(c.pool.Name(), name, ""))[0]))
	})
}

// reaches waits for a state under the present spec, and for the pool's present target, with all the texts in its
// message.
func (c cluster) reaches(state v1alpha1.RolloutState, texts ...string) v1alpha1.GuardedPool {
	c.t.Helper()
	live := c.policy()
	harness.Await(c.t, c.Sandbox, live, fmt.Sprintf("%s to be %s %q", c.pool, state, texts), func() bool {
		is := rollout.StatusOf(live, c.pool)
		return is != nil && is.State == state && live.Status.ObservedGeneration == live.Generation &&
			(is.Target == "" || c.pool.IsWorkerPool() || is.Target == c.live().Spec.Configuration.Name) &&
			!slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(is.Message, text) })
	})
	return *rollout.StatusOf(live, c.pool)
}

func (c cluster) approve(flags ...string) string {
	c.t.Helper()
	return c.Run(c.t, append([]string{"approve", string(c.pool)}, flags...)...).Expect(c.t, 0).Stdout
}

func (c cluster) nodes() []corev1.Node {
	c.t.Helper()
	pools := harness.List(c.t, c.Sandbox, &mcfgv1.MachineConfigPoolList{}).Items
	return mco.Assign(pools, harness.List(c.t, c.Sandbox, &corev1.NodeList{}).Items).Nodes[c.pool.Name()]
}

// started returns a check that so many nodes have been pointed at a target.
func (c cluster) started(want int, target string) func() error {
	return func() error {
		nodes := slices.DeleteFunc(c.nodes(), func(n corev1.Node) bool { return mco.StateOf(&n).Desired != target })
		if len(nodes) != want {
			return fmt.Errorf("%d nodes have started towards %s, want %d", len(nodes), target, want)
		}
		return nil
	}
}

// staysAt has the guard decide again, and then checks that no further node can start.
func (c cluster) staysAt(started int, target string) {
	c.t.Helper()
	// The guard releases nothing until the MCO has observed the pool.
	c.pausedAt(started, target)
	c.AwaitObserved(c.t, c.policy())
	c.pausedAt(started, target)
}

// pausedAt waits until the MCO has observed the pool's pause, after which it starts no node, and counts those that it
// has started. It does not show that a running guard will keep the pool paused; staysAt does.
func (c cluster) pausedAt(started int, target string) {
	c.t.Helper()
	pool := c.live()
	harness.Await(c.t, c.Sandbox, pool, "to be paused, as the MCO sees it", func() bool {
		return pool.Spec.Paused && pool.Status.ObservedGeneration == pool.Generation
	})
	harness.Must(c.t, c.started(started, target)())
}

// finishes waits until every node runs the target, and the guard has unpaused the pool and ended the rollout.
func (c cluster) finishes(target string) {
	c.t.Helper()
	pool := c.live()
	harness.Await(c.t, c.Sandbox, pool, "to finish "+target, func() bool {
		return pool.Status.Configuration.Name == target && pool.Spec.Configuration.Name == target &&
			!pool.Spec.Paused && pool.Annotations[rollout.IDAnnotation] == ""
	})
}

// killOperator returns once the guard has reconciled in the next process.
func (c cluster) killOperator() {
	c.t.Helper()
	c.Operator.Restart(c.t)
	harness.Eventually(c.t, "the guard to reconcile", func() error {
		if _, found := c.Operator.Metrics(c.t).Sum("daytwo_rollout_state"); !found {
			return fmt.Errorf("%s has no metric", c.Operator.Name(c.t))
		}
		return nil
	})
}

func (c cluster) bootIDs() (ids []string) {
	for _, node := range c.nodes() {
		ids = append(ids, node.Status.NodeInfo.BootID)
	}
	return ids
}

// record waits until the rollout to a target is recorded as ended, and returns it.
func (c cluster) record(target string) rollout.Rollout {
	c.t.Helper()
	var last rollout.Rollout
	stored := recordMap()
	harness.Await(c.t, c.Sandbox, stored, "to record "+target, func() bool {
		record, err := rollout.Read(stored)
		harness.Must(c.t, err)
		for _, r := range record.Of(c.pool.Name()) {
			last = r
		}
		return last.Target == target && !last.Ended.IsZero()
	})
	return last
}

// window returns a daily window whose start and end are offsets from now.
func window(from, to time.Duration) string {
	now := time.Now().UTC()
	return fmt.Sprintf(`{start: %q, end: %q}`, now.Add(from).Format(time.TimeOnly), now.Add(to).Format(time.TimeOnly))
}

func (c cluster) setWindow(from, to time.Duration) {
	c.t.Helper()
	c.Patch(c.t, c.policy(), "spec: {windows: ["+window(from, to)+"]}")
}

func (c cluster) awaitEvent(object, reason string) {
	c.t.Helper()
	harness.Eventually(c.t, "the event "+reason, func() error {
		if events := c.Events(c.t, "default", object); !slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == reason
		}) {
			return fmt.Errorf("it is not among %d", len(events))
		}
		return nil
	})
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q is missing from:\n%s", text, got)
		}
	}
}
