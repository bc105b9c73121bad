# The Homebrew formula. scripts/package fills in the version, and the archive for each system.
class Recado < Formula
  desc "Broker that lets coding agents delegate work and ask each other things"
  version "@VERSION@"
  license any_of: ["MIT", "Apache-2.0"]

  depends_on "tmux"
  uses_from_macos "git"

@ARCHIVES@

  def install
    prefix.install "bin", "lib", "share"
  end

  # Recado's supervisor starts a dead host again, so the service only has to start it once.
  service do
    run [opt_bin/"recado", "restart"]
    launch_only_once true
    process_type :interactive
    environment_variables PATH: std_service_path_env
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/recado --version")
  end
end
