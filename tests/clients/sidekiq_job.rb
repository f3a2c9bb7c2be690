# Run with a port, it enqueues jobs and starts a Sidekiq process, which loads this file for the job's class.
require "sidekiq"

class Brew
  include Sidekiq::Worker
  sidekiq_retry_in { 1 }

  def perform(name)
    Sidekiq.redis do |redis|
      raise "not yet" if name == "flaky" && redis.incr("attempts") == 1

      redis.rpush("done", name)
    end
  end
end

Sidekiq.configure_server { |config| config.options[:poll_interval_average] = 0.1 }

if $PROGRAM_NAME == __FILE__
  ENV["REDIS_URL"] = "redis://127.0.0.1:#{ARGV.fetch(0)}"
  Brew.perform_async("now")
  Brew.perform_async("flaky")
  Brew.perform_in(0.5, "later")
  worker = spawn("sidekiq", "--concurrency", "2", "--require", File.expand_path(__FILE__))
  begin
    done = Array.new(3) { Sidekiq.redis { |redis| redis.blpop("done", timeout: 60) }&.last }
  ensure
    Process.kill("TERM", worker)
    Process.wait(worker)
  end
  abort "jobs that ran: #{done}" unless done.compact.sort == %w[flaky later now]
end
