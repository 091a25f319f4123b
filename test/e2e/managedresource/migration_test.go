package managedresource_test

import (
	"fmt"
	"path/filepath"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	espejoteLease  = "f7157d46.espejote.io"
	heldByEspejote = `
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: ` + espejoteLease + `}
spec: {holderIdentity: espejote-0}`
	espejoteDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: espejote-controller-manager}
spec:
  selector: {matchLabels: {app: espejote}}
  template:
    metadata: {labels: {app: espejote}}
    spec: {containers: [{name: manager, image: espejote, args: [controller]}]}`
)

func (x *tenant) useBareStatus() {
	t, sb := x.T, x.sb
	crd := harness.Get(t, sb,
		&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "managedresources.espejote.io"}})
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"] = apiextensionsv1.JSONSchemaProps{
		Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"status": {Type: "string"}},
	}
	harness.Must(t, sb.Client.Update(t.Context(), crd))
	x.resource("probe", "", "null")
	harness.Eventually(t, "the new schema", func() error {
		probe := x.mr("probe")
		sb.PatchStatus(t, probe, `{status: {observedGeneration: 1}}`)
		return same(0, probe.Status.ObservedGeneration)
	})
	x.delete(x.mr("probe"))
}

func (x *tenant) awaitBareState(name string, state v1alpha1.State) {
	x.Helper()
	mr := x.mr(name)
	harness.Await(x, x.sb, mr, "to be "+string(state), func() bool { return mr.Status.Status == state })
}

// asEspejote writes the copy as Espejote would have.
func (x *tenant) asEspejote(value string) {
	x.Helper()
	x.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {v: "`+value+`"}}`,
		harness.FieldManager("managed-resource:copy"))
}

func (x *tenant) grantEspejotesRole() {
	x.Helper()
	x.apply(strings.ReplaceAll(harness.ReadFile(x, filepath.Join("testdata", "espejote-role.yaml")), "NAMESPACE", x.ns))
	x.awaitAccess("espejote", "", "managedresources.espejote.io", "watch", true)
}

// cutOver simulates Espejote by the objects that it has in a cluster: its CRD, whose status has one field, and its
// role, Lease, Deployment and field managers. It leaves that CRD in place, and the operator stopped.
func cutOver(x *tenant) {
	standsBy := func(because string) {
		harness.Eventually(x, "the operator to stand by", func() error {
			return same(true, containsAll(x.sb.Operator.Log(), because+" "+x.ns))
		})
	}
	x.sb.Operator.Stop(x)
	x.useBareStatus()
	x.put("source", data{"v": "1"})
	x.resource("copy", pins("source"), `cm('copy', esp.context().it[0].data)`)
	for i := range 5 {
		x.resource(fmt.Sprint("idle-", i), "", "null")
		x.sb.PatchStatus(x, x.mr(fmt.Sprint("idle-", i)), `{status: {status: Ready}}`)
	}
	x.sb.PatchStatus(x, x.mr("copy"), `{status: {status: Ready}}`)
	x.asEspejote("1")
	x.grantEspejotesRole()
	x.apply(heldByEspejote)
	before, mark := harness.Get(x, x.sb, x.cm("copy")), harness.Now()

	x.sb.Operator.Start(x)
	standsBy("Espejote holds the Lease")
	expect(x, "requests while Espejote runs", 0, len(x.requests(mark)))

	lease := &coordinationv1.Lease{ObjectMeta: x.meta(espejoteLease)}
	x.sb.Patch(x, lease, `{spec: {holderIdentity: ""}}`)
	harness.Eventually(x, "the takeover", func() error { return same(1, x.renders("copy", "")) })
	x.poke("copy")
	expect(x, "the object after the takeover", before, harness.Get(x, x.sb, x.cm("copy")))
	expect(x, "status writes, of which one finds the schema out", 1,
		len(x.sb.Operator.Writes(x, mark).On("managedresources")))
	x.put("source", data{"v": "2"})
	x.awaitData("copy", data{"v": "2"})
	x.resource("idle-0", "", "error 'broken'")
	x.awaitBareState("idle-0", v1alpha1.StateTemplateError)
	x.awaitEvent("idle-0", "TemplateError", "broken")

	x.apply(espejoteDeployment) // without --leader-elect
	standsBy("Espejote runs as the Deployment")
	// The gauges go when the last runner has ended.
	harness.Eventually(x, "the controller to end", func() error {
		return same(0, x.metric("espejote_managedresource_status", "copy"))
	})
	x.put("source", data{"v": "3"})
	x.sb.Operator.Stop(x)
	harness.Must(x, x.hasData("copy", data{"v": "2"}))
	x.asEspejote("3")
	expect(x, "managers on the way back", []string{"managed-resource:copy"}, x.managers("copy"))
	expect(x, "finalizers", 0, len(harness.Get(x, x.sb, x.mr("copy")).Finalizers))
}

// controllerCommand starts from the state that cutOver leaves.
func controllerCommand(x *tenant) {
	account := x.sb.Account(x, x.ns, "espejote")
	x.grantEspejotesRole()
	x.awaitAccess("espejote", x.ns, "leases.coordination.k8s.io", "update", true)
	controller := harness.Command{Kubeconfig: account.Kubeconfig, Env: []string{"POD_NAMESPACE=" + x.ns},
		Args: []string{
			"controller", "--leader-elect", "--metrics-bind-address=0", "--health-probe-bind-address=0",
			"--webhook-bind-address=0", "-zap-log-level=info",
		}}.Start(x)
	defer controller.Stop()

	x.create(library(x.ns, "shared", data{"key": "v"}))
	x.putSecret("before")
	x.resource("copy", readsSecret+"cacheSyncTimeout: 100ms",
		`cm('out', { [importstr 'lib/shared/key']: `+copiesSecret+`.v })`)
	x.awaitBareState("copy", v1alpha1.StateControllerStartError)
	expect(x, "the Lease is held", true,
		*harness.Get(x, x.sb, &coordinationv1.Lease{ObjectMeta: x.meta(espejoteLease)}).Spec.HolderIdentity != "")
	binding := x.grant("default", "secrets", "list", "watch")
	x.awaitData("out", data{"v": "before"})
	x.awaitBareState("copy", v1alpha1.StateReady)

	// This role cannot watch RoleBindings, so the controller reopens any watch older than a second before it uses an
	// event.
	x.delete(binding)
	x.awaitAccess("default", x.ns, "secrets", "watch", false)
	var last string
	round := 0
	harness.Eventually(x, "a change to be kept from the template", func() error {
		round++
		last = fmt.Sprint("after-", round)
		x.putSecret(last)
		return same(v1alpha1.StateControllerStartError, harness.Get(x, x.sb, x.mr("copy")).Status.Status)
	})
	expect(x, "the last change is copied", false, harness.Get(x, x.sb, x.cm("out")).Data["v"] == last)

	x.pruning("pruning", "", `cm('untracked')`)
	x.awaitEvent("pruning", "ApplyError", "has no status.inventory", "apply deploy/crds")
	expect(x, "what is written with no record of it", []string{}, x.existing("untracked"))
	x.sb.Apply(x,
		harness.ReadFile(x, filepath.Join(harness.Root(), "deploy", "crds", "espejote.io_managedresources.yaml")))
	x.awaitData("untracked", nil)
	x.delete(x.mr("pruning"))
	// The finalizer must be removed before the controller stops.
	harness.AwaitGone(x, x.sb, x.mr("pruning"))
	harness.AwaitGone(x, x.sb, x.cm("untracked"))

	x.admission("Admission", "a", true, "", "adm.allowed()")
	service := x.awaitHooks([]string{"a." + x.ns + ".namespaced.espejote.io"})[0].ClientConfig.Service
	expect(x, "the Service", []any{x.ns, "espejote-webhook-service", int32(9443)}, []any{
		service.Namespace, service.Name, *service.Port,
	})
	expectText(x, controller.Stderr(), "Polling for changed permissions")
}
