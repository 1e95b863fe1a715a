# A JVM that lives for minutes, on small data, is quickest with the first compiler alone.
# That also shrinks the code cache to 48 MB, which Spark outgrows.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
