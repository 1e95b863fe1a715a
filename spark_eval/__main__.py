from spark_eval.job.cli import main

main()
