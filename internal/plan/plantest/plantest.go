// Package plantest builds settled clusters, and manifests to plan against them, for tests and benchmarks.
package plantest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// Now is when the tests plan.
var Now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// StockSecret is in a file of every cluster's stock configs, and in no user's.
const StockSecret = "only-the-cluster-knows"

// Cluster describes a cluster. The zero value runs 4.21 on one master and three workers.
type Cluster struct {
	Version string
	Workers int
	// Objects holds the MachineConfigs, pools, policy and generators that have been applied.
	Objects string
	// Roles gives nodes a second role, by name.
	Roles map[string]string
}

// State returns the cluster once every node runs its pool's config. The workers
// are worker-0 and so on, spread over three zones.
func (c Cluster) State(t testing.TB) *cluster.State {
	t.Helper()
	version := cmp.Or(c.Version, "4.21")
	s := &cluster.State{
		Infrastructure: &configv1.Infrastructure{
			Status: configv1.InfrastructureStatus{InfrastructureName: "test-abcde"},
		},
		ClusterVersion: &configv1.ClusterVersion{
			ObjectMeta: metav1.ObjectMeta{Name: "version"},
			Status:     configv1.ClusterVersionStatus{Desired: configv1.Release{Version: version + ".3"}},
		},
		MachineConfiguration: &operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}},
		MachineConfigPools:   mco.StockPools(),
		Nodes:                []corev1.Node{c.node("master-0", mco.Master, 0)},
	}
	for i := range cmp.Or(c.Workers, 3) {
		s.Nodes = append(s.Nodes, c.node(fmt.Sprint("worker-", i), mco.Worker, i))
	}
	for _, role := range []string{mco.Master, mco.Worker} {
		for _, stock := range []mcfgv1.MachineConfig{
			mctest.Config("00-"+role, mctest.Files(mctest.File("/etc/stock.conf", StockSecret+"\n"))),
			mctest.Config("01-"+role+"-container-runtime",
				mctest.Files(mctest.File(mco.RegistriesConf, "unqualified-search-registries = ['docker.io']\n"))),
			mctest.Config("01-"+role+"-kubelet", mctest.Files(mctest.File(mco.KubeletConf, "stock\n"))),
		} {
			stock.Labels[mco.RoleLabel], stock.Annotations = role, map[string]string{mco.GeneratedByAnnotation: "test"}
			s.MachineConfigs = append(s.MachineConfigs, stock)
		}
	}
	for _, obj := range Objects(t, "applied.yaml", c.Objects) {
		add(t, s, obj)
	}
	s.MachineConfigs = generators.Apply(generators.Input{
		Version: mctest.Version(version), After: s.Generators, PoolsBefore: s.MachineConfigPools,
		Pools: s.MachineConfigPools, Configs: s.MachineConfigs,
	}).Configs
	Render(t, s)
	members := mco.Assign(s.MachineConfigPools, s.Nodes)
	for _, node := range s.Nodes {
		target := Pool(s, members.Pool[node.Name]).Spec.Configuration.Name
		node.Annotations[mco.CurrentConfigAnnotation], node.Annotations[mco.DesiredConfigAnnotation] = target, target
	}
	return s
}

func (c Cluster) node(name, role string, i int) corev1.Node {
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:              name,
		CreationTimestamp: metav1.NewTime(Now.Add(time.Duration(i)*time.Second - 1000*time.Hour)),
		Labels: map[string]string{
			"node-role.kubernetes.io/" + role: "", corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3),
		},
		Annotations: map[string]string{mco.StateAnnotation: mco.StateDone},
	}}
	if second := c.Roles[name]; second != "" {
		node.Labels["node-role.kubernetes.io/"+second] = ""
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

func add(t testing.TB, s *cluster.State, obj object.Manifest) {
	t.Helper()
	var err error
	switch obj.GetKind() {
	case "MachineConfig":
		s.MachineConfigs = append(s.MachineConfigs, mcfgv1.MachineConfig{})
		_, err = obj.Into(&s.MachineConfigs[len(s.MachineConfigs)-1])
	case "MachineConfigPool":
		if Pool(s, obj.GetName()) == nil {
			s.MachineConfigPools = append(s.MachineConfigPools,
				mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: obj.GetName()}})
		}
		_, err = obj.Into(Pool(s, obj.GetName()))
	case "MachineConfiguration":
		_, err = obj.Into(s.MachineConfiguration)
	default:
		s.Generators = append(s.Generators, *obj.Unstructured)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Render points every pool at what its configs render now, and moves no node.
func Render(t testing.TB, s *cluster.State) {
	t.Helper()
	renderer := mco.NewRenderer(mctest.Version(s.ClusterVersion.Status.Desired.Version))
	for i := range s.MachineConfigPools {
		config, err := renderer.Render(&s.MachineConfigPools[i], s.MachineConfigs, mco.Release{})
		if err != nil {
			t.Fatal(err)
		}
		s.MachineConfigPools[i].Spec.Configuration.Name = config.Name
		if !slices.ContainsFunc(s.MachineConfigs, func(c mcfgv1.MachineConfig) bool { return c.Name == config.Name }) {
			s.MachineConfigs = append(s.MachineConfigs, config.MachineConfig())
		}
	}
}

// Pool returns the named pool, or nil.
func Pool(s *cluster.State, name string) *mcfgv1.MachineConfigPool {
	if i := slices.IndexFunc(s.MachineConfigPools, func(p mcfgv1.MachineConfigPool) bool {
		return p.Name == name
	}); i >= 0 {
		return &s.MachineConfigPools[i]
	}
	return nil
}

// Pod returns one running replica of a Deployment, with the label app.
func Pod(namespace, deployment, node string, replica int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprintf("%s-5d78c9869d-%05d", deployment, replica),
			Labels: map[string]string{"app": deployment, "pod-template-hash": "5d78c9869d"},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-5d78c9869d", Controller: ptr.To(true)},
			},
		},
		Spec: corev1.PodSpec{NodeName: node,
			Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
				},
			}}}},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Objects parses documents as if they were in the named file.
func Objects(t testing.TB, file, documents string) []object.Manifest {
	t.Helper()
	objects, err := manifest.Parse(file, []byte(documents))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// Config returns the document of a MachineConfig. Its role is the word after the
// number in its name, and spec is the inside of a YAML flow mapping.
func Config(name, spec string) string {
	return Document("machineconfiguration.openshift.io/v1", "MachineConfig",
		fmt.Sprintf("%s, labels: {%s: %s}", name, mco.RoleLabel, strings.Split(name, "-")[1]), spec)
}

// Policy returns the document of the MachineConfiguration with these members of its policy.
func Policy(members string) string {
	return Document("operator.openshift.io/v1", "MachineConfiguration", "cluster",
		"nodeDisruptionPolicy: {"+members+"}")
}

// PoolWith returns the document of a MachineConfigPool with these members of its spec.
func PoolWith(name, spec string) string {
	return Document("machineconfiguration.openshift.io/v1", "MachineConfigPool", name, spec)
}

// CustomPool returns the document of a pool that selects the configs of the roles, and the nodes of its own role.
func CustomPool(name string, roles ...string) string {
	return PoolWith(name,
		fmt.Sprintf(`machineConfigSelector: {matchExpressions: [{key: %s, operator: In, values: [%s]}]}, `+
			`nodeSelector: {matchLabels: {node-role.kubernetes.io/%s: ""}}`, mco.RoleLabel,
			strings.Join(roles, ", "), name))
}

// Document returns two lines: an object and a separator. More of its metadata may follow the name.
func Document(apiVersion, kind, name, spec string) string {
	if spec != "" {
		spec = ", spec: {" + spec + "}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}%s}\n---\n", apiVersion, kind, name, spec)
}
