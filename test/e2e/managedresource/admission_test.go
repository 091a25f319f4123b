package managedresource_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

var dynamicWebhook = metav1.ObjectMeta{Name: "espejote-dynamic-webhook"}

// admission makes an admission for the creation of ConfigMaps labelled judge=NAME. config is more YAML fields.
func (x *tenant) admission(kind, name string, mutating bool, config, template string) client.Object {
	x.Helper()
	text, err := json.Marshal(prelude + "local adm = esp.ALPHA.admission;\n" + template)
	harness.Must(x, err)
	return x.sb.Apply(x, fmt.Sprintf(`
apiVersion: espejote.io/v1alpha1
kind: %s
metadata: {name: %s}
spec:
  mutating: %t
  template: %s
  webhookConfiguration:
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE], scope: "*"}]
    objectSelector: {matchLabels: {judge: %[2]s}}
    %[5]s`, kind, name, mutating, text, config), harness.InNamespace(x.ns)).Objects[0]
}

// submit tries to create a ConfigMap that the named admission judges.
func (x *tenant) submit(judge string) (*corev1.ConfigMap, error) {
	cm := x.cm("probe")
	cm.Labels, cm.Data = data{"judge": judge}, data{"k": "v"}
	return cm, x.sb.Client.Create(x.Context(), cm, client.DryRunAll)
}

func (x *tenant) awaitDenial(judge string, code int32, phrases ...string) {
	x.Helper()
	harness.Eventually(x, fmt.Sprintf("a denial %d %q", code, phrases), func() error {
		_, err := x.submit(judge)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code == code &&
			containsAll(err.Error(), append(phrases, "denied the request")...) {
			return nil
		}
		return errors.Join(errors.New("got"), err)
	})
}

func (x *tenant) awaitAdmitted(judge string, want data) {
	x.Helper()
	harness.Eventually(x, "the admitted data", func() error {
		cm, err := x.submit(judge)
		return errors.Join(err, same(want, cm.Data))
	})
}

func TestAdmissionVerdicts(t *testing.T) {
	x := newTenant(t)
	x.create(library(x.ns, "policy", data{"why": "not here"}))
	cases := []struct {
		template string
		code     int32
		message  string
	}{
		{
			`adm.denied(msg='%s: %s' % [adm.admissionRequest().object.metadata.name, importstr 'policy/why'])`, 403,
			"probe: not here",
		},
		{`{ message: 'no verdict', other: 1 }`, 403, "no verdict"},
		{`null`, 403, ""},
		{`error 'it broke'`, 500, "admission:"},
		{`{ allowed: 'yes' }`, 500, "allowed is of type string"},
		{`esp.context()`, 500, "in a ManagedResource only"},
		{`adm.patched('', adm.assertPatch([adm.jsonPatchOp('remove', '/data/absent')]))`, 500, "JSON patch failed: "},
	}
	for i, c := range cases {
		x.admission("Admission", fmt.Sprint("case-", i), false, "failurePolicy: Ignore", c.template)
	}
	for i, c := range cases {
		x.awaitDenial(fmt.Sprint("case-", i), c.code, c.message)
	}
	_, err := x.submit("case-0")
	expect(t, "reason", metav1.StatusReasonForbidden, apierrors.ReasonForError(err))
	_, err = tenantOf(t, x.sb).submit("case-0")
	harness.Must(t, err)

	x.admission("Admission", "case-0", false, "", `adm.allowed()`)
	x.awaitAdmitted("case-0", data{"k": "v"})
	for _, code := range []string{"200", "403"} {
		_, found := x.sb.Operator.Metrics(t).Sum("espejote_admission_requests_total", "admission=case-0",
			"namespace="+x.ns, "code="+code)
		expect(t, "requests with code "+code, true, found)
	}
}

func TestMutatingAdmission(t *testing.T) {
	x := newTenant(t)
	admission := x.admission("Admission", "patch", true, "", `adm.patched('ok', adm.assertPatch([
  adm.jsonPatchOp('add', '/data/operation', adm.admissionRequest().operation),
  adm.jsonPatchOp('add', '/binaryData'),
  adm.jsonPatchOp('remove', '/data/k'),
]))`)
	x.awaitAdmitted("patch", data{"operation": "CREATE"})
	x.delete(admission)
	x.awaitAdmitted("patch", data{"k": "v"})
	x.awaitHooks(nil)
}

// awaitHooks waits until the mutating webhooks with the tenant's namespace in their names are exactly these.
func (x *tenant) awaitHooks(names []string) (hooks []registrationv1.MutatingWebhook) {
	x.Helper()
	harness.Eventually(x, "the webhook entries", func() error {
		config := harness.Get(x, x.sb, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: dynamicWebhook})
		if !harness.Reloaded(config) {
			return fmt.Errorf("generation %d is not reloaded", config.Generation)
		}
		hooks = slices.DeleteFunc(config.Webhooks, func(h registrationv1.MutatingWebhook) bool {
			return !strings.Contains(h.Name, x.ns)
		})
		var got []string
		for _, hook := range hooks {
			got = append(got, hook.Name)
		}
		return same(names, got)
	})
	return hooks
}

func TestWebhookEntries(t *testing.T) {
	x := newTenant(t)
	x.create(library(harness.OperatorNamespace, x.ns, data{"text": "shared"}),
		library(x.ns, "own", data{"text": "local"}))
	inHere := "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + x.ns + "}}"
	x.admission("ClusterAdmission", x.ns, true, inHere, `adm.denied(importstr 'lib/`+x.ns+`/text')`)
	x.admission("Admission", "b", true, "", `adm.allowed()`)
	x.admission("Admission", "a", true,
		"reinvocationPolicy: IfNeeded\n    matchPolicy: Exact\n    matchConditions: [{name: c, expression: 'true'}]",
		`adm.allowed()`)
	hooks := x.awaitHooks([]string{
		"a." + x.ns + ".namespaced.espejote.io", "b." + x.ns + ".namespaced.espejote.io", x.ns + ".cluster.espejote.io",
	})
	summary := func(h registrationv1.MutatingWebhook) string {
		service := h.ClientConfig.Service
		return fmt.Sprintln(service.Namespace, service.Name, *service.Path, *h.Rules[0].Scope,
			h.NamespaceSelector.MatchLabels[corev1.LabelMetadataName],
			*h.FailurePolicy, *h.MatchPolicy, *h.ReinvocationPolicy, *h.SideEffects, *h.TimeoutSeconds,
			h.AdmissionReviewVersions, len(h.MatchConditions))
	}
	for i, want := range []string{
		"daytwo daytwo /dynamic/NS/a Namespaced NS Fail Exact IfNeeded None 10 [v1] 1\n",
		"daytwo daytwo /dynamic/NS/b Namespaced NS Fail Equivalent Never None 10 [v1] 0\n",
		"daytwo daytwo /dynamic-cluster/NS * NS Fail Equivalent Never None 10 [v1] 0\n",
	} {
		expect(t, "entry", strings.ReplaceAll(want, "NS", x.ns), summary(hooks[i]))
	}
	config := harness.Get(t, x.sb, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: dynamicWebhook})
	expect(t, "applied under Espejote's manager", true,
		slices.ContainsFunc(config.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == "espejote-webhook-controller" && e.Operation == metav1.ManagedFieldsOperationApply
		}))

	x.awaitDenial(x.ns, 403, "shared")
	x.admission("ClusterAdmission", x.ns, true, inHere, `adm.denied(importstr 'own/text')`)
	x.awaitDenial(x.ns, 500, "a ClusterAdmission has no libraries of its own")
}

func TestNoAdmissionKeepsTheOperatorFromStarting(t *testing.T) {
	x := newTenant(t)
	x.sb.Apply(t, fmt.Sprintf(`
apiVersion: espejote.io/v1alpha1
kind: ClusterAdmission
metadata: {name: %[1]s}
spec:
  template: "{allowed: false}"
  webhookConfiguration:
    rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [CREATE]}]
    objectSelector: {matchLabels: {judge: %[1]s}}`, x.ns))
	x.awaitDenial(x.ns, 403)
	in := func(namespace string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: x.ns + "-probe", Labels: data{"judge": x.ns}}
	}
	spec := corev1.PodSpec{
		Containers: []corev1.Container{{Name: "c", Image: "image", SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), RunAsNonRoot: new(true),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}}},
	}
	for what, tc := range map[string]struct {
		object client.Object
		denied bool
	}{
		"a pod of the operator's namespace": {
			&corev1.Pod{ObjectMeta: in(harness.OperatorNamespace), Spec: spec}, false,
		},
		"a ConfigMap there":             {&corev1.ConfigMap{ObjectMeta: in(harness.OperatorNamespace)}, true},
		"a pod elsewhere":               {&corev1.Pod{ObjectMeta: in(x.ns), Spec: spec}, true},
		"an object without a namespace": {&corev1.Node{ObjectMeta: in("")}, true},
	} {
		err := x.sb.Client.Create(t.Context(), tc.object, client.DryRunAll)
		if denied := strings.Contains(fmt.Sprint(err), "denied the request"); denied != tc.denied ||
			!denied && err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestRejectedAdmissionHoldsUpNoOther(t *testing.T) {
	x := newTenant(t)
	x.admission("Admission", "edited", true, "", `adm.denied('in force')`)
	x.awaitDenial("edited", 403, "in force")

	x.admission("Admission", "edited", true, "failurePolicy: Fial", `adm.denied('in force')`)
	x.admission("Admission", "misspelt", true, "failurePolicy: ignore", `adm.denied()`)
	x.admission("Admission", "sound", true, "", `adm.denied('mutating')`)
	x.admission("Admission", "validating", false, "", `adm.denied('validating')`)
	x.awaitDenial("sound", 403, "mutating")
	x.awaitDenial("validating", 403, "validating")
	x.awaitEvent("edited", "WebhookRejected", "Fial")
	x.awaitEvent("misspelt", "WebhookRejected", "failurePolicy")
	x.awaitDenial("edited", 403, "in force")
	x.awaitAdmitted("misspelt", data{"k": "v"})

	x.admission("Admission", "misspelt", true, "failurePolicy: Ignore", `adm.denied('corrected')`)
	x.awaitDenial("misspelt", 403, "corrected")
}

func TestPathOfNoAdmissionAllows(t *testing.T) {
	x := newTenant(t)
	const review = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1"}}`
	for _, path := range []string{"/dynamic/" + x.ns + "/absent", "/dynamic-cluster/absent", "/dynamic/"} {
		response, err := x.sb.HTTPClient().Post("https://"+x.sb.Operator.Address(t, "webhook")+path, "application/json",
			strings.NewReader(review))
		harness.Must(t, err)
		var answer struct{ Response struct{ Allowed bool } }
		harness.Must(t, errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close()))
		expect(t, path+" allows", true, answer.Response.Allowed)
	}
}
