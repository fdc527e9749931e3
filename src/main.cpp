int run(int,char**); int main(int c,char**v){return run(c,v);}
