package test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// fields is a protobuf message whose fields are all text or messages.
type fields map[protowire.Number][]string

func fieldsOf(data string) fields {
	result := fields{}
	for rest := []byte(data); len(rest) > 0; {
		field, _, tag := protowire.ConsumeTag(rest)
		value, length := protowire.ConsumeString(rest[tag:])
		result[field], rest = append(result[field], value), rest[tag+length:]
	}
	return result
}

// call sends the arguments as the fields 1 and up, and returns each answer.
func call(t *testing.T, conn *grpc.ClientConn, method string, args ...string) (answers []fields, _ error) {
	t.Helper()
	var data []byte
	for i, arg := range args {
		data = protowire.AppendString(protowire.AppendTag(data, protowire.Number(i+1), protowire.BytesType), arg)
	}
	request := &emptypb.Empty{}
	request.ProtoReflect().SetUnknown(data)
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/api.Registry/"+method)
	harness.Must(t, err)
	harness.Must(t, errors.Join(stream.SendMsg(request), stream.CloseSend()))
	for {
		answer := &emptypb.Empty{}
		if err := stream.RecvMsg(answer); errors.Is(err, io.EOF) {
			return answers, nil
		} else if err != nil {
			return nil, err
		}
		answers = append(answers, fieldsOf(string(answer.ProtoReflect().GetUnknown())))
	}
}

// serveCatalog does what OLM does with the image on every release: run it as it is, probe it, and ask it.
func serveCatalog(t *testing.T, files map[string][]byte, config v1.Config, bundleImage string) {
	root := t.TempDir()
	for name, data := range files {
		harness.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		writeProgram(t, filepath.Join(root, name), data)
	}
	server := harness.Command{
		Path: filepath.Join(root, config.Entrypoint[0]),
		Args: []string{"-addr=127.0.0.1:0", config.Cmd[0], filepath.Join(root, config.Cmd[1])},
	}.Start(t)
	var address string
	harness.Eventually(t, "the server", func() error {
		if address = regexp.MustCompile(`127\.0\.0\.1:\d+\n`).FindString(server.Stderr()); address == "" {
			return errors.New("it says: " + server.Stderr())
		}
		return nil
	})
	address = strings.TrimSpace(address)
	probe := harness.Command{
		Path: filepath.Join(root, strings.TrimPrefix(config.Env[0], "PATH="), "grpc_health_probe"),
		Args: []string{"-addr=" + address, "-rpc-timeout=60s"},
	}
	probe.Run(t).Expect(t, 0)
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(t, err)
	defer func() { _ = conn.Close() }()
	ask := func(method string, args ...string) []fields {
		answers, err := call(t, conn, method, args...)
		harness.Must(t, err)
		return answers
	}

	const head = "daytwo.v1.2.3"
	pkg, bundles := ask("GetPackage", ask("ListPackages")[0][1][0])[0], ask("ListBundles")
	got := []any{
		pkg[3], fieldsOf(pkg[2][1]), len(bundles), bundles[1][1], bundles[1][3], bundles[1][6], bundles[1][9],
		bundles[1][10],
	}
	want := []any{
		[]string{"stable"}, fields{1: {"stable"}, 2: {head}}, 2,
		[]string{head}, []string{"stable"}, []string{bundleImage}, []string{"1.2.3"}, []string{"<1.2.3"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the package and its bundles (-want +got):\n%s", diff)
	}
	if !slices.ContainsFunc(bundles[0][12], func(p string) bool { return fieldsOf(p)[1][0] == "olm.package" }) {
		t.Error("OLM resolves no bundle that lacks the property olm.package")
	}
	for _, bundle := range slices.Concat(ask("GetBundleForChannel", "daytwo", "fast"),
		ask("GetBundle", "daytwo", "fast", head)) {
		var csv v1alpha1.ClusterServiceVersion
		decoder := json.NewDecoder(strings.NewReader(bundle[4][0]))
		decoder.DisallowUnknownFields()
		harness.Must(t, decoder.Decode(&csv))
		if owned := csv.Spec.CustomResourceDefinitions.Owned; csv.Name != head || len(owned) == 0 ||
			len(owned) != len(bundle[7]) {
			t.Errorf("%s owns %v, and provides %q", csv.Name, owned, bundle[7])
		}
	}
	if _, err := call(t, conn, "GetBundle", "daytwo", "fast", "daytwo.v0.0.1"); status.Code(err) != codes.NotFound {
		t.Errorf("a bundle that it lacks: %v", err)
	}
	server.Stop()
	probe.Run(t).Expect(t, 1)
}
